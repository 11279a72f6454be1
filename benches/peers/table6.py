"""Table 6 in PyTorch Geometric, with trajectory balance, batched over pools and trajectories."""

import json
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn
from torch_geometric.nn import NNConv, global_add_pool
from torch_geometric.utils import scatter

WIDTH = 32
GROUPS = ["O", "A", "B", "AB"]
# Multiples of the learning rate, as in kepflow.
RATES = {"z.first": 0.05, "forward.graph": 0.05, "forward.subgraph": 0.2, "encoder.edge": 0.2}
# PyTorch keeps these with a row for each input.
TRANSPOSED = {"encoder.vertex.weight": 4, "encoder.edge.weight": WIDTH}


def in_rows(name: str, tensor: Tensor) -> Tensor:
    """A view with a row for each output."""
    return tensor.view(TRANSPOSED[name], WIDTH).T if name in TRANSPOSED else tensor


@dataclass
class Pool:
    """Vertices are the recipients, then the altruists. Exchanges are cycles of up to 3 and chains of up to 2."""

    labels: list[int]
    arcs: list[tuple[int, int]]
    exchanges: list[tuple[int, ...]]
    values: list[int]


def read_pool(path: Path) -> Pool:
    file = json.loads(path.read_text())
    place = {name: index for index, name in enumerate(file["recipients"])}
    pairs = len(place)
    labels, out = [3] * pairs, [set[int]() for _ in range(pairs)]
    for donor in file["data"].values():
        if "sources" not in donor:
            labels.append(3)
            out.append(set())
        vertex = place[donor["sources"][0]] if "sources" in donor else len(out) - 1
        labels[vertex] = min(labels[vertex], GROUPS.index(donor["bloodtype"]))
        out[vertex] |= {place[match["recipient"]] for match in donor["matches"]}
    arcs = [(u, v) for u, heads in enumerate(out) for v in sorted(heads)]
    exchanges: list[tuple[int, ...]] = [(u, v) for u, v in arcs if u >= pairs or (u < v and u in out[v])]
    exchanges += [(u, v, w) for u, v in arcs for w in sorted(out[v]) if u >= pairs or (u < min(v, w) and u in out[w])]
    return Pool(labels, arcs, exchanges, [sum(v < pairs for v in exchange) for exchange in exchanges])


class Bundle:
    """Pools side by side. Each pool's first choice is to stop, and the vertex after the last one is padding."""

    def __init__(self, pools: list[Pool], each: int, device: str) -> None:
        firsts = [sum(len(pool.labels) for pool in pools[:index]) for index in range(len(pools) + 1)]
        self.padding = firsts[-1]
        placed = list(zip(pools, firsts, strict=False))
        self.labels = torch.tensor([label for pool in pools for label in pool.labels], device=device)
        self.graph = torch.tensor([index for index, pool in enumerate(pools) for _ in pool.labels], device=device)
        self.arcs = torch.tensor([[at + u, at + v] for pool, at in placed for u, v in pool.arcs], device=device).T
        rows = [[at + v for v in c] for pool, at in placed for c in [(), *pool.exchanges]]
        self.members = torch.tensor([row + [self.padding] * (3 - len(row)) for row in rows], device=device)
        self.values = torch.tensor([value for pool in pools for value in [0, *pool.values]], device=device)
        self.pool = torch.arange(len(pools), device=device).repeat_interleave(each)
        counts = torch.tensor([len(pool.exchanges) + 1 for pool in pools], device=device)
        self.stops = counts.cumsum(0) - counts
        # Every trajectory with every choice of its pool.
        self.owners = torch.arange(len(self.pool), device=device).repeat_interleave(counts[self.pool])
        ranges = [torch.arange(int(n), device=device) + at for n, at in zip(counts, self.stops, strict=True)]
        self.choices = torch.cat([own.repeat(each) for own in ranges])


class Network(nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, last_relu: bool = False) -> None:
        super().__init__()
        self.vertex, self.edge = nn.Embedding(4, WIDTH), nn.Embedding(1, WIDTH * WIDTH)
        self.conv = NNConv(WIDTH, WIDTH, nn.Identity(), aggr="add")
        self.gru = nn.GRU(WIDTH, WIDTH, 2)
        self.z = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 1))
        # The first layer of the P_F head, on the graph's embedding joined to the subgraph's, in its two halves.
        self.on_graph, self.on_subgraph = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH, bias=False)
        hidden = [layer for _ in range(2) for layer in (nn.ReLU(), nn.Linear(WIDTH, WIDTH))]
        self.head = nn.Sequential(*hidden, nn.ReLU(), nn.Linear(WIDTH, 1), *[nn.ReLU()] * last_relu)

    def named(self) -> dict[str, Tensor]:
        """The parameters, by kepflow's names."""
        layers = {"forward.second": self.head[1], "forward.third": self.head[3], "forward.last": self.head[5]}
        layers |= {"z.first": self.z[0], "z.last": self.z[2], "encoder.root": self.conv.lin}
        layers |= {"forward.graph": self.on_graph, "forward.subgraph": self.on_subgraph}
        layers |= {"encoder.vertex": self.vertex, "encoder.edge": self.edge}
        named: dict[str, Tensor] = {"encoder.root.bias": self.conv.bias}
        named |= {f"{name}.{part}": own for name, layer in layers.items() for part, own in layer.named_parameters()}
        for name, own in self.gru.named_parameters():
            part, on, depth = name.split("_")
            named[f"encoder.gru.{depth[1]}.{'input' if on == 'ih' else 'state'}.{part}"] = own
        return named

    def optimiser(self, rate: float, epsilon: float) -> torch.optim.Adam:
        groups: dict[float, list[Tensor]] = {}
        for name, own in self.named().items():
            groups.setdefault(RATES.get(name.rsplit(".", 1)[0], 1.0), []).append(own)
        listed = [{"params": own, "lr": rate * factor} for factor, own in groups.items()]
        return torch.optim.Adam(listed, betas=(0.9, 0.99), eps=epsilon, fused=True)

    def encode(self, bundle: Bundle, fast: bool) -> Tensor:
        """With `fast`, the one edge matrix is applied after the sum, in place of NNConv's once for each edge."""
        x = self.vertex(bundle.labels)
        state = x.repeat(2, 1, 1)
        for _ in range(2):
            if fast:
                heard = torch.zeros_like(x).index_add(0, bundle.arcs[1], x.index_select(0, bundle.arcs[0]))
                message = heard @ self.edge.weight.view(WIDTH, WIDTH) + self.conv.lin(x) + self.conv.bias
            else:
                message = self.conv(x, bundle.arcs, self.edge(torch.zeros_like(bundle.arcs[0])))
            out, state = self.gru(message.relu()[None], state)
            x = out[0]
        embeddings: Tensor = x
        return embeddings


@dataclass
class Walk:
    """For each trajectory: log Z, log P_F and the loss. `embeddings` are the vertices'."""

    embeddings: Tensor
    log_z: Tensor
    log_forward: Tensor
    loss: Tensor


def walk(network: Network, bundle: Bundle, beta: float, given: Tensor | None = None, witnesses: int = 0) -> Walk:
    """Draws a batch, or follows the `given` choices of each step. Only the choices that still fit are scored.

    With `witnesses`, the walk keeps no gradients, and a step's log-sum takes its gradient from that many draws, as in
    kepflow.
    """
    embeddings = network.encode(bundle, fast=given is None)
    pooled = global_add_pool(embeddings, bundle.graph)
    parts = nn.functional.pad(network.on_subgraph(embeddings), (0, 0, 0, 1))
    added = nn.functional.embedding_bag(bundle.members, parts, mode="sum")
    bases = network.on_graph(pooled)[bundle.pool]
    size, state, owners, choices = len(bundle.pool), bases, bundle.owners, bundle.choices
    stops, live = bundle.stops[bundle.pool], torch.ones_like(bundle.pool, dtype=torch.bool)
    log_forward, made, seen = torch.zeros_like(bases[:, 0]), list[Tensor](), list[Tensor]()
    with torch.set_grad_enabled(witnesses == 0):
        while len(owners):
            logits = network.head(state.index_select(0, owners) + added.index_select(0, choices))[:, 0]
            best = scatter(logits.detach(), owners, dim_size=size, reduce="max")
            weights = (logits - best[owners]).exp()
            sums = scatter(weights, owners, dim_size=size, reduce="sum")
            if given is None:
                # One search of the running sum makes every trajectory's choice, and its witnesses.
                running = weights.detach().double().cumsum(0)
                ends = torch.searchsorted(owners, torch.arange(size + 1, device=owners.device))
                edges = nn.functional.pad(running, (1, 0))[ends, None]
                darts = torch.lerp(edges[:-1], edges[1:], edges.new_empty(size, 1 + witnesses).uniform_())
                rows = torch.searchsorted(running, darts).clamp(max=len(owners) - 1)
                seen.append(choices[rows])
                row = rows[:, 0]
            else:
                hits = torch.arange(len(owners)) * (choices == given[len(made)][owners])
                row = scatter(hits, owners, dim_size=size, reduce="max")
            log_forward = log_forward + torch.where(live, logits[row] - best - sums.clamp(min=1e-30).log(), 0)
            chosen = torch.where(live, choices[row], stops)
            made.append(chosen)
            state, live = state + added[chosen], chosen != stops
            used = torch.zeros(size, bundle.padding + 1, dtype=torch.bool, device=live.device)
            used.scatter_(1, bundle.members[chosen], True)[:, -1] = False
            kept = (live[owners] & ~used[owners[:, None], bundle.members[choices]].any(1)).nonzero()[:, 0]
            owners, choices = owners[kept], choices[kept]

    taken = torch.stack(made)
    count = (taken != stops).sum(0)
    if witnesses:
        states = bases + added[taken].cumsum(0) - added[taken]
        logits = network.head(states[:, :, None] + added[torch.stack(seen)])[..., 0]
        counted = torch.arange(len(made), device=count.device)[:, None] <= count
        slope = ((logits[..., 0] - logits[..., 1:].mean(2)) * counted).sum(0)
        log_forward = log_forward + slope - slope.detach()
    log_z = network.z(pooled)[bundle.pool, 0]
    log_back = -torch.lgamma(count.to(log_z.dtype) + 1)
    loss = (log_z + log_forward - log_back - beta * bundle.values[taken].sum(0)) ** 2
    return Walk(embeddings, log_z, log_forward, loss)
