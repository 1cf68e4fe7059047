# Tables 1-4 of Kim, Park and Lee (2020): their datasets, split and definition of SNR, on our matrix.
name: paper
snr_reference: spectrum
pairs: [[rescnn, cnn]]

methods:
  - auto
  - gp
  - peaks
  - unrolled
  - l1_gaussian1
  - l1_gaussian2
  - l1_ksvd
  - l1_mod
  - l1_odl
  - cnn
  - rescnn
  - pinv
  - wiener

settings:
  # The paper's networks learn from exact readings of the examples alone, and have no filter in front.
  cnn: &exact
    noisy: false
    generic: 0
    denoising: 0
    min_steps: 0
    shift: 8
    units: [256, 256, 256]
    learning_rate: 0.003
  rescnn: *exact
  # The paper's solver in place of the faster exact one.
  l1_gaussian1: {algorithm: l1_ls}
  l1_gaussian2: {algorithm: l1_ls}
  l1_ksvd: {algorithm: l1_ls}
  l1_mod: {algorithm: l1_ls}
  l1_odl: {algorithm: l1_ls}

datasets:
  munsell_glossy: {optional: true}  # the paper's, at 1 nm; the set at 5 nm stands in where it is missing

cases:
  - instruments: [thin_film]
    datasets: [gaussian]
    snr_db: [.inf, 40, 35, 30, 25, 20, 15]
    inspect: true
  - instruments: [thin_film]
    datasets: [lorentzian]
    snr_db: [.inf, 40, 35, 30, 25, 20, 15]
  - instruments: [thin_film]
    datasets: [usgs, munsell_glossy_5nm]
    inspect: true
  - instruments: [thin_film]
    datasets: [munsell_glossy, munsell_matt]
