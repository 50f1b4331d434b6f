import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from ownflow.agent.runtime.kernels import Listener, lay_out
from ownflow.agent.runtime.tapes import Tape

# Each makes a 6×6 tensor of two: views, kernels that write in place or into the arena, and kernels that allocate.
MOVES = [
    lambda a, b: a + b,
    lambda a, b: a * 0.3 - 1,
    lambda a, b: a.T,
    lambda a, b: a[2].expand(6, 6),
    lambda a, b: (a @ b).tanh_(),
    lambda a, b: torch.cat([a[:2], b[2:]]),
    lambda a, b: torch.stack(a.unbind(1)[::-1]),
    lambda a, b: (a > b).float(),
    lambda a, b: a.clone().add_(b, alpha=2),
    lambda a, b: a.sort(1).values,
    lambda a, b: a - b.min() + a.max(),
    lambda a, b: F.pad(a[None, 1:-1], (0, 0, 1, 1), "replicate")[0],
    lambda a, b: F.conv2d(a[None, None], b[None, None, :3, :3], padding=1)[0, 0].sin(),
    lambda a, b: (a[0] @ b).unsqueeze_(0) + b.mean(1, keepdim=True),
]
programs = st.lists(st.tuples(st.sampled_from(MOVES), st.integers(0, 99), st.integers(0, 99)), min_size=1, max_size=14)


def perform(program, weight, x):
    """Its results, and a step of gradient descent on the weight."""
    values = [x, weight]
    for move, first, second in program:
        values.append(move(values[first % len(values)], values[second % len(values)]))
    (gradient,) = torch.autograd.grad((values[-1] * weight).mean(), weight)
    weight.detach().sub_(gradient.clamp(-1, 1), alpha=0.1)
    return [value.detach() for value in values[::3] if value.untyped_storage() is not weight.untyped_storage()]


@settings(max_examples=150)
@given(programs)
def test_a_tape_gives_what_the_call_would_and_leaves_earlier_results_alone(program):
    start, *inputs = torch.randn(5, 6, 6, generator=torch.Generator().manual_seed(0))
    taped, plain = (start.clone().requires_grad_() for _ in range(2))
    tape = Tape(lambda x: perform(program, taped, x), (inputs[0],))
    results = [tape.replay([x]) for x in inputs]
    torch.testing.assert_close(results, [perform(program, plain, x) for x in inputs])
    torch.testing.assert_close(taped, plain)


def test_a_tape_takes_arguments_in_any_layout():
    tape = Tape(lambda x: x.view(-1)[3:9] * 2, (torch.zeros(4, 4),))
    whole = torch.arange(64.0).view(8, 8)
    for x in (whole[:4, :4], whole[4:, 4:].T, whole.view(4, 4, 4)[2]):
        assert torch.equal(tape.replay([x]), x.flatten()[3:9] * 2)


def test_a_call_that_fails_while_it_is_recorded_can_be_made_again():
    divisors = [2, 0]
    tape = Tape(lambda x: x * (1 / divisors.pop()), (torch.ones(2),))
    with pytest.raises(ZeroDivisionError):
        tape.replay([torch.ones(2)])
    assert [tape.replay([torch.full((2,), x)]).sum() for x in (1.0, 3.0)] == [1, 3]


def test_tapes_share_an_arena_that_grows_under_the_earlier_ones():
    arena, inputs = torch.UntypedStorage(), [torch.arange(float(size)) for size in (16, 4096, 64)]
    tapes = [Tape(lambda x: (x + 1) * 2, (x,), arena) for x in inputs]
    for _ in range(3):
        assert all(torch.equal(tape.replay([x]), (x + 1) * 2) for tape, x in zip(tapes, inputs, strict=True))
    assert arena.nbytes() == inputs[1].nbytes


def test_temporaries_share_the_arena():
    x = torch.ones(1024)
    with Listener([x]) as listener:
        for _ in range(20):
            x = x + 1
    assert lay_out(listener.kernels) == 2 * x.nbytes
