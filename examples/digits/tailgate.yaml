membership:
  model: candidate:load
  fpr: 0.01  # 1,797 records are too few for the usual 0.001
policy:
  rules:
    - {id: low-risk, metric: membership_tpr, max: 0.05}
