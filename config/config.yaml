# Every method on both instruments, at a size that tests the code and ranks nothing. No data is downloaded.
name: quick
smoke_test: true
snr_db: [.inf, 40]
max_validation: 16
max_test: 32
pairs: [[rescnn, cnn]]

methods:
  - auto
  - gp
  - peaks
  - unrolled
  - nnls
  - gaussian_gcv
  - tv
  - sparse_smooth
  - mlp
  - regression
  - kernel_regression
  - l1_gaussian1
  - l1_gaussian2
  - l1_ksvd
  - l1_mod
  - l1_odl
  - cnn
  - rescnn
  - nmf_direct
  - nmf_gaussian
  - nmf_gaussian_smooth
  - nmf_gaussian_free
  - nmf_tmm
  - nmf_tmm_smooth
  - nmf_tmm_free
  - nmf_tmm_compound
  - nmf_blackbody_compound
  - nmf_learned
  - pinv
  - wiener
  - tikhonov
  - elastic_d1
  - planck

settings:
  auto: {effort: 0.2}
  peaks: {effort: 0.2}
  unrolled: {epochs: 3}
  mlp: {epochs: 10}
  cnn: {epochs: 10}
  rescnn: {epochs: 10}
  l1_ksvd: {atoms: 64, passes: 2}
  l1_mod: {atoms: 64, passes: 2}
  l1_odl: {atoms: 64, passes: 2}
  nmf_learned: {atoms: 32, passes: 2}

instruments:
  thin_film: {rounds: 20}

datasets:
  gaussian: {count: 480}
  lorentzian: {count: 192}
  thermal_lines: {count: 192, scored_range: [600, 1350]}

scenarios:
  calibration_1pct: {calibration_error: 0.01}
  angle_5deg: {angle_deg: 5}
scenario_snr_db: [40]
scenario_methods: [auto, gp, rescnn, l1_gaussian2, wiener]

cases:
  - instruments: [thin_film]
    datasets: [gaussian]
    scenarios: [calibration_1pct, angle_5deg]
    test_on: [lorentzian]
    resolution: {spacings: [5, 8, 13, 20, 32], places: 3, methods: [auto, l1_gaussian2, wiener]}
    inspect: true
  - instruments: [sfpi]
    datasets: [thermal_lines]
    snr_db: [50]
    max_test: 16
