// A softmax that takes its logits one at a time, so that a list needs one pass and can be cut anywhere.
// Masked actions are never shown to it.

struct Softmax {
    best: f32,
    // The sum of exp(logit - best); 0 before the first logit.
    sum: f32,
}

// Adds a logit, and says whether its action should replace the one kept so far. With a fresh `dart` on (0, 1]
// each time, the action kept at the end is a draw from the softmax of the whole list. The first is always kept.
fn softmax_add(softmax: ptr<function, Softmax>, logit: f32, dart: f32) -> bool {
    let leads = logit > (*softmax).best || (*softmax).sum == 0.0;
    let ratio = exp(-abs(logit - (*softmax).best));
    (*softmax).sum = select((*softmax).sum + ratio, (*softmax).sum * ratio + 1.0, leads);
    (*softmax).best = select((*softmax).best, logit, leads);
    return dart * (*softmax).sum <= select(ratio, 1.0, leads);
}

fn softmax_log_sum(softmax: Softmax) -> f32 {
    return softmax.best + log(softmax.sum);
}
