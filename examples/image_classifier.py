"""Train a small convolutional network under a risk budget, then gate it.

The images are scikit-learn's handwritten digits (Alpaydin and Kaynak, UCI). A fifth of the labels are
replaced at random, which gives the network something to memorise.
"""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

import tailgate

BUDGET, FPR = 0.08, 0.01  # 600 held-out images are too few for an FPR of 0.001

torch.manual_seed(0)
digits = load_digits()
images, labels = torch.tensor(digits.images).float()[:, None] / 16, torch.tensor(digits.target)
labels = torch.where(torch.rand(len(labels)) < 0.2, torch.randint_like(labels, 10), labels)
train, test = random_split(TensorDataset(images, labels), [len(labels) - 600, 600])


def network():
    return nn.Sequential(
        nn.Conv2d(1, 16, 3),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(16 * 6 * 6, 256),
        nn.ReLU(),
        nn.Linear(256, 10),
    )


def epochs(model, records, count):
    optimizer = torch.optim.Adam(model.parameters(), lr=2e-3)
    for epoch in range(1, count + 1):
        for x, y in DataLoader(records, batch_size=64, shuffle=True):
            x = x + 0.02 * torch.randn_like(x)  # augmentation stays out of the data set that Tailgate reads
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(x), y).backward()
            optimizer.step()
        yield epoch


model = network()
monitor = tailgate.RiskMonitor(
    members=train, non_members=test, max_tpr=BUDGET, fpr=FPR, records=600, keep_best=True
)
for epoch in epochs(model, train, 30):
    print(f"epoch {epoch}: {monitor.update(model)}")
    if monitor.over_budget:
        break
monitor.restore_best(model)
kept = monitor.best + 1


def fit(records, seed):
    reference = network()
    list(epochs(reference, records, kept))
    return reference


# The monitor only predicts. The gate measures, with reference models that stop at the same epoch.
risk = tailgate.audit(model, members=train, non_members=test, train=fit, max_tpr=BUDGET, fpr=FPR)
print(f"kept epoch {kept}: {risk}")
tailgate.assert_passes(risk)
