# yaml-language-server: $schema=tailgate.schema.json
# Put your own model and records in candidate.py.

membership:
  model: candidate:load
  fpr: 0.01
  # Or give each record's loss: members: losses/train.npy, non_members: losses/test.npy

policy:
  rules:
    - {id: low-membership-risk, metric: membership_tpr, max: 0.05}
