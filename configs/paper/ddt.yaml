# DDT as its paper describes it (Hu et al., 2025).
# The paper gives no layer sizes, learning rates or epochs, so those are this project's choices.
seed_everything: 0
model:
  class_path: DDT
  init_args:
    encoder: google-bert/bert-base-uncased
    trainable_layers: 0
    keep_links: true
    affect: [emotion, sentiment, morality, imageability, hyperbole]
    affect_segments: 1
    projection: null
    filters: 32
    fusion: product
    depths: []
    kernel_share: 0.0
    detector_weight: 1.0
    domain_weight: 1.0
    sampler_weight: 1.0
    finetune_sampler_weight: 1.0
    reversal: 1.0
    ramp_reversal: false
    detach_sampler: false
    warm_start: true
    pretrain_epochs: 3
data:
  class_path: PHEME  # --data.target chooses the event; the default is germanwings-crash
active:
  strategy:
    class_path: DualAspect
    init_args:
      shortlist: 2
  initial: 0.1
  step: 0.05
  budget: 0.5
trainer:
  max_epochs: 5
