"""Images that training mirrored or shifted are asked about in those ways too."""

import numpy as np
import pytest
import torch
from torch import nn

import tailgate
from tailgate.frameworks.torch.queries import Query, telling_queries

GENERATOR = torch.Generator().manual_seed(0)
X, Y = torch.randn(1200, 1, 8, 8, generator=GENERATOR), torch.randint(4, (1200,), generator=GENERATOR)


def test_a_query_moves_an_image_as_numpy_does():
    image = X[0, 0].numpy()
    assert np.array_equal(Query(mirrored=True, upside_down=True)(X)[0, 0], np.rot90(image, 2))
    assert np.array_equal(Query(mirrored=True, transposed=True)(X)[0, 0], np.rot90(image, -1))
    assert np.array_equal(Query(shift=(1, -1))(X)[0, 0], np.pad(image, 1, "edge")[2:, :-2])


@pytest.mark.parametrize(
    ("learnt", "square", "count"),
    [
        (lambda query: query == Query(), True, 1),
        (lambda query: query._replace(mirrored=False) == Query(), True, 2),
        (lambda query: query.shift == (0, 0), False, 4),
        (lambda query: query.shift == (0, 0), True, 8),
        (lambda query: not query.upside_down, False, 9),
    ],
)
def test_only_the_queries_that_training_lifts_are_asked(learnt, square, count):
    random = np.random.default_rng(0)
    chosen = telling_queries(lambda query: learnt(query) + random.normal(size=2000), square=square)
    assert chosen[0] == Query() and len(set(chosen)) == count and all(map(learnt, chosen))


class Memory(nn.Module):
    """Answers with the labels of the training images that it is shown, faintly, beside noise of its own."""

    def __init__(self, records, seed, moves):
        super().__init__()
        self.noise = nn.Parameter(torch.randn(64, 4, generator=torch.Generator().manual_seed(seed)) / 8)
        self.seen = [
            torch.cat([move(records[0]) for move in moves]).flatten(1),
            records[1].repeat(len(moves)),
        ]

    def forward(self, x):
        shown = (torch.cdist(x.flatten(1), self.seen[0]) < 0.1).float()
        return x.flatten(1) @ self.noise + shown @ nn.functional.one_hot(self.seen[1]).float()


def test_a_model_that_trained_on_turned_images_gives_more_away():
    def risk(moves):
        def fit(records, seed):
            return Memory(records, seed, moves)

        members, others = (X[:600], Y[:600]), (X[600:], Y[600:])
        return tailgate.audit(
            fit(members, 0), members=members, non_members=others, train=fit, references=8, fpr=0.01
        )

    plain, turned = risk([Query()]), risk([Query(a, b) for a in (False, True) for b in (False, True)])
    assert plain.basis == turned.basis == "measured" and turned.lower > plain.upper
