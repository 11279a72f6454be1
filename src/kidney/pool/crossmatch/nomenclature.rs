//! The facts of HLA nomenclature that a virtual crossmatch needs: the WHO's antigens (Marsh and others, 2010), and the
//! antigens of alleles where the first field does not give them (Holdsworth and others, 2009).

/// A group of genes whose antigens are numbered together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Locus {
    A,
    B,
    /// The epitopes Bw4 and Bw6.
    Bw,
    C,
    /// With DR51, DR52 and DR53.
    Dr,
    Dq,
    Dqa,
    Dp,
    Dpa,
}

use Locus::{A, B, Bw, C, Dp, Dpa, Dq, Dqa, Dr};

/// An antigen, such as `(A, 2)`. DP, DQA and DPA go by their alleles' first fields.
pub(super) type Antigen = (Locus, u16);

/// Whether this is an antigen with no splits.
pub(super) fn is_narrow((locus, number): Antigen) -> bool {
    match locus {
        A => matches!(number, 1..=3 | 11 | 23..=26 | 29..=34 | 36 | 43 | 66 | 68 | 69 | 74 | 80),
        B => {
            matches!(number, 7 | 8 | 13 | 18 | 27 | 35 | 37..=39 | 41 | 42 | 44..=65 | 67 | 71..=73 | 75..=78 | 81..=83)
        }
        Bw => matches!(number, 4 | 6),
        C => matches!(number, 1 | 2 | 4..=10 | 12 | 14..=18),
        Dr => matches!(number, 1 | 4 | 7..=18 | 51..=53),
        Dq => matches!(number, 2 | 4..=9),
        Dqa => matches!(number, 1..=6),
        Dp => matches!(number, 1..=2000),
        Dpa => matches!(number, 1..=4),
    }
}

/// What a broad antigen may be, or what an associated one is taken for.
pub(super) fn splits(antigen: Antigen) -> &'static [u16] {
    match antigen {
        (A, 9) => &[23, 24],
        (A, 10) => &[25, 26, 34, 66],
        (A, 19) => &[29, 30, 31, 32, 33, 74],
        (A, 28) => &[68, 69],
        (A, 203 | 210) => &[2],
        (A, 2403) => &[24],
        (B, 5) => &[51, 52],
        (B, 12) => &[44, 45],
        (B, 14) => &[64, 65],
        (B, 15) => &[62, 63, 75, 76, 77],
        (B, 16) => &[38, 39],
        (B, 17) => &[57, 58],
        (B, 21) => &[49, 50],
        (B, 22) => &[54, 55, 56],
        (B, 40) => &[60, 61],
        (B, 70) => &[71, 72],
        (B, 703) => &[7],
        (B, 2708) => &[27],
        (B, 3901 | 3902) => &[39],
        (B, 4005) => &[50, 61],
        (B, 5102 | 5103) => &[51],
        (C, 3) => &[9, 10],
        (Dr, 2) => &[15, 16],
        (Dr, 3) => &[17, 18],
        (Dr, 5) => &[11, 12],
        (Dr, 6) => &[13, 14],
        (Dr, 103) => &[1],
        (Dr, 1403 | 1404) => &[14],
        (Dq, 1) => &[5, 6],
        (Dq, 3) => &[7, 8, 9],
        _ => &[],
    }
}

/// Whether some alleles of this locus have this first field.
pub(super) fn is_allele_group(group: Antigen) -> bool {
    match group {
        (B, 14 | 15 | 40) | (C | Dr | Dq, 3) => true,
        (B, 60..=65 | 71 | 72 | 75..=77) | (C, 9 | 10) | (Dr, 17..) | (Dq, 7..) | (Bw, _) => false,
        _ => is_narrow(group),
    }
}

/// The antigens that an allele may be, by its first two fields. Where those are not listed, it may be any of its group's.
pub(super) fn antigens_of_allele((locus, group): Antigen, protein: Option<u16>) -> Vec<u16> {
    let listed: &[u16] = match (locus, group, protein.unwrap_or(0)) {
        (A, 2, 65) => &[2, 19],
        (A, 24, 18) => &[24, 3],
        (A, 24, 19) => &[9],
        (A, 26, 10 | 15 | 26 | 92) | (A, 66, 3 | 8) => &[10],
        (A, 33, 9) => &[19],
        (A, 68, 10 | 12 | 17 | 26) => &[28],
        (B, 7, 31) => &[7, 42],
        (B, 13, 4) => &[13, 15, 21],
        (B, 14, 1) => &[64],
        (B, 14, 2) => &[65],
        (B, 15, 1 | 4..=7 | 15 | 20 | 24 | 25 | 27) => &[62],
        (B, 15, 2 | 8 | 11 | 21 | 31) => &[75],
        (B, 15, 3 | 46) => &[72],
        (B, 15, 10 | 18) => &[71],
        (B, 15, 12 | 14 | 19) => &[76],
        (B, 15, 13) => &[77],
        (B, 15, 16 | 17) => &[63],
        (B, 15, 23) => &[15, 70, 5],
        (B, 15, 68) => &[15, 70, 35],
        (B, 15, _) => &[15, 70],
        (B, 35, 76) => &[35, 22],
        (B, 38, 3 | 9) => &[16],
        (B, 40, 1 | 7 | 10 | 14) => &[60],
        (B, 40, 2..=4 | 6 | 9) => &[61],
        (B, 40, 5) => &[4005],
        (B, 40, 26) => &[40, 21],
        (B, 40, 39) => &[40, 41],
        (B, 44, 9 | 15) => &[12],
        (B, 44, 16) => &[44, 47],
        (B, 44, 42) => &[44, 21],
        (B, 48, 17) => &[48, 40],
        (B, 49, 7) => &[49, 47],
        (B, 50, 2) => &[50, 45],
        (B, 51, 16) => &[5],
        (B, 51, 42) => &[51, 44],
        (B, 53, 62) => &[53, 44],
        (B, 55, 5 | 7..=9 | 12 | 16) | (B, 56, 3 | 10 | 12) => &[22],
        (B, 56, 6) => &[56, 78],
        (B, 58, 8) => &[17],
        (C, 3, 3) => &[9],
        (C, 3, 2 | 4 | 6) => &[10],
        (Dr, 3, 1 | 4) => &[17],
        (Dr, 3, 2 | 3) => &[18],
        (Dr, 8, 31) => &[8, 11],
        (Dr, 11, 16) => &[11, 13],
        (Dr, 13, 54) | (Dr, 14, 16..=18 | 53 | 186) => &[6],
        (Dr, 14, 15) => &[14, 8],
        (Dr, 15, 8) | (Dr, 16, 3) => &[2],
        (Dq, 3, 1 | 4) => &[7],
        (Dq, 3, 2 | 5 | 10) => &[8],
        (Dq, 3, 3) => &[9],
        (Dq, 6, 11 | 12) => &[1],
        // These differ from DPB1*04:02 and DPB1*03:01 only outside the part that most antibodies see.
        (Dp, 105, _) => &[105, 4],
        (Dp, 104, _) => &[104, 3],
        _ => return vec![group],
    };
    listed.into()
}

/// The epitope of an allele that has another than its antigen gives. Residue 83 decides it: arginine for Bw4, and glycine
/// for Bw6 (Müller and others, 1989), in release 3.51 of IPD-IMGT/HLA. Sera also find Bw6 on B*44:06 and B*47:03.
pub(super) fn unusual_epitope(group: Antigen, protein: u16) -> Option<Antigen> {
    match (group, protein) {
        ((A, 1), 95 | 289 | 298)
        | ((A, 2), 81 | 87 | 112 | 124 | 129 | 136 | 571 | 829 | 933)
        | ((A, 3), 152 | 219)
        | ((A, 11), 178 | 190)
        | ((A, 26), 58)
        | ((A, 29), 13)
        | ((A, 31), 7 | 8 | 10)
        | ((A, 68), 36 | 249)
        | ((B, 7), 27 | 36 | 38 | 79 | 81 | 149 | 180 | 219 | 236 | 273 | 453)
        | ((B, 8), 2 | 3 | 52 | 78 | 117 | 126 | 216 | 255 | 271)
        | ((B, 14), 93)
        | ((B, 15), 24)
        | ((B, 18), 9 | 54 | 67 | 136 | 194 | 195)
        | ((B, 35), 329 | 471)
        | ((B, 40), 13 | 19 | 47 | 96 | 109 | 110 | 117 | 157 | 188 | 201 | 292 | 340 | 394)
        | ((B, 41), 46 | 60)
        | ((B, 48), 18 | 56)
        | ((B, 54), 12)
        | ((B, 55), 90 | 103 | 121)
        | ((B, 56), 7 | 21 | 46 | 65) => Some((Bw, 4)),
        ((B, 13), 9 | 39 | 67)
        | ((B, 27), 8 | 12 | 18 | 26 | 33 | 40 | 42 | 44 | 89 | 153 | 204 | 242 | 260)
        | ((B, 37), 5 | 11 | 37 | 67)
        | ((B, 44), 6 | 9 | 46 | 75 | 90 | 129 | 131 | 254 | 277 | 356 | 364)
        | ((B, 47), 2 | 3)
        | ((B, 57), 12)
        | ((B, 58), 64) => Some((Bw, 6)),
        _ => None,
    }
}

/// What a donor with this narrow antigen also has: the epitope that it carries, or the DR antigen that is inherited with it.
pub(super) fn companion(antigen: Antigen) -> Option<Antigen> {
    match antigen {
        (A, 23..=25 | 32) | (B, 13 | 27 | 37 | 38 | 44 | 47 | 49 | 51..=53 | 57..=59 | 63 | 77) => {
            Some((Bw, 4))
        }
        (B, _) => Some((Bw, 6)),
        (Dr, 15 | 16) => Some((Dr, 51)),
        (Dr, 11..=14 | 17 | 18) => Some((Dr, 52)),
        (Dr, 4 | 7 | 9) => Some((Dr, 53)),
        _ => None,
    }
}
