# The same gate without the trainer, as in CI. After `python train.py mended`, run `tailgate run`.
name: mended
membership:
  model:
    path: ./mended
    train: {learning_rate: 0.001, num_train_epochs: 1}
  members: train.jsonl
  non_members: held_out.jsonl
  fpr: 0.01
policy:
  rules:
    - {id: low-risk, metric: membership_tpr, max: 0.1}
