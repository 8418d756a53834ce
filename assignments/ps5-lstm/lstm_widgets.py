"""The widget of this lesson. It draws what your lstm_step returns."""

import numpy as np

from bigrade.widgets.lesson import widget
from bigrade.widgets.pictures import heat_map, short
from bigrade.widgets.plots import line_chart
from bigrade.widgets.reading import items, numbers
from bigrade.widgets.source import Task

GATES = {"f": "forget f", "i": "input i", "g": "candidate g", "o": "output o"}
HUGE = 30.0  # a bias that holds a gate fully open; negated, fully shut


def read_state(result, *_):
    return [numbers(each, 1) for each in items(result, "a pair (h, c)", 2)]


STEP = Task("lstm_step", read_state)


def cell(inputs, **gates):
    """An example's controls, from each gate's (W, U, b)."""
    weights = {f"{p}_{k}": v for k in GATES for p, v in zip("WUb", gates[k], strict=True)}
    return {"inputs": inputs, "t": -1, **weights}


EXAMPLES = {
    "Fill and wipe": cell("1 1 1 -3 1 1 0", f=(3, 0, 4), i=(2, 0, 1), g=(2, 0.5, 0), o=(0, 1, 0.5)),
    "Remember": cell("2 0 0 0 0 0 0", f=(0, 0, 5), i=(4, 0, -4), g=(1.5, 0, 0), o=(0, 0, 3)),
    "Fade": cell("2 0 0 0 0 0 0", f=(0, 0, 0.5), i=(4, 0, -4), g=(1.5, 0, 0), o=(0, 0, 3)),
    "Count": cell("1 1 0 1 0 1 1", f=(0, 0, 6), i=(0, 0, 5), g=(3, 0, 0), o=(0, 0, 1.5)),
}


def measure(page, x, h, c, weights):
    """One step, and its gates. lstm_step returns no gate, so each is found by holding the rest."""

    def step(c, **held):
        biases = {f"b_{k}": bias for k, bias in held.items()}
        muted = {f"{p}_{k}": 0.0 for k in held for p in "WU"}
        params = {
            name: np.full((1,) if name[0] == "b" else (1, 1), value)
            for name, value in (weights | muted | biases).items()
        }
        new_h, new_c = page.call(STEP, np.array([x]), np.array([h]), np.array([c]), params)
        return new_h[0], new_c[0]

    new_h, new_c = step(c)
    return {
        "x": x,
        GATES["f"]: step(1.0, i=-HUGE)[1],
        GATES["i"]: step(0.0, g=HUGE)[1],
        GATES["g"]: step(0.0, i=HUGE)[1],
        GATES["o"]: step(HUGE, f=HUGE)[0],
        "cell c": new_c,
        "hidden h": new_h,
    }


@widget("An LSTM cell with one unit", EXAMPLES)
def one_unit(page):
    xs = page.numbers("inputs", "Inputs x, one for each step", most=12)
    weights = {}
    with page.row():
        for k, gate in GATES.items():
            with page.section(gate):
                for name in (f"W_{k}", f"U_{k}", f"b_{k}"):
                    weights[name] = page.slider(name, name, -6, 6, 0.5)
    ticks = [str(t) for t in range(1, len(xs) + 1)]
    now = page.stepper("t", "Step", [f"{t}, x = {short(x)}" for t, x in enumerate(xs, 1)])

    steps, h, c = [], 0.0, 0.0
    for x in xs:
        steps.append(measure(page, x, h, c, weights))
        h, c = steps[-1]["hidden h"], steps[-1]["cell c"]
    history = {name: [step[name] for step in steps] for name in steps[0]}
    with page.row():
        page.show(
            heat_map(
                list(history.values()),
                list(history),
                ticks,
                title="A column for each step, from h = c = 0",
                top=1,
                hidden=np.arange(len(xs)) > now,
            ),
            line_chart(
                {"c": history["cell c"], "h": history["hidden h"]},
                ticks,
                title="The memory c, and what the cell shows of it, h",
                upto=now,
            ),
        )
