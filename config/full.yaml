# Every method on both instruments, with real readings, mismatch, resolution and filter design.
name: full
seeds: [0]
snr_db: [.inf, 60, 50, 40, 30, 20]
max_validation: 128
max_test: 400
pairs: [[rescnn, cnn], [auto, rescnn], [auto, wiener]]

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

settings:  # wider layers than the default, for libraries of thousands of spectra
  cnn: &wide {units: [256, 256, 256], learning_rate: 0.003}
  rescnn: *wide

instruments:
  thin_film_12: {kind: thin_film, filters: 12}
  thin_film_24: {kind: thin_film, filters: 24}
  thin_film_48: {kind: thin_film, filters: 48}
  designed_12: {kind: thin_film, filters: 12, design: &design {dataset: gaussian, snr_db: 50}}
  designed_24: {kind: thin_film, filters: 24, design: *design}
  designed_36: {kind: thin_film, filters: 36, design: *design}
  designed_48: {kind: thin_film, filters: 48, design: *design}

datasets:
  mixed_lines: {count: 3000}
  usgs: {folds: 6}
  usgs_thermal: {folds: 6, scored_range: [600, 1350]}
  lamps: {folds: 6}
  sfpi_measured: {folds: 6, without: {black_body: [black body]}}

scenario_snr_db: [50]
max_scenario_test: 120
scenarios:
  no_fault: {}  # the reference: the same 120 spectra as in the others
  calibration_1pct: {calibration_error: 0.01}
  calibration_5pct: {calibration_error: 0.05}
  gain_1pct: {gain_error: 0.01}
  thickness_1nm: {thickness_tolerance_nm: 1}
  angle_5deg: {angle_deg: 5}
  shift_half_nm: {wavelength_shift_nm: 0.5}
  gap_drift_20nm: {gap_drift_nm: 20}
  dead_2: {dead_channels: 2}
  finer_grid: {oversampling: 4}
  shot_noise: {photons: 10000}
  read_noise: {read_noise: 0.01}
  quantised_8bit: {bits: 8}

cases:
  - instruments: [thin_film]
    datasets: [gaussian]
    scenarios:
      - no_fault
      - calibration_1pct
      - calibration_5pct
      - gain_1pct
      - thickness_1nm
      - angle_5deg
      - shift_half_nm
      - dead_2
      - finer_grid
      - shot_noise
      - read_noise
      - quantised_8bit
    test_on: [lorentzian, mixed_lines, lamps, usgs]
    resolution: {places: 6}
    inspect: true
  - instruments: [thin_film]
    datasets: [lorentzian]
    scenarios: [no_fault, calibration_1pct, gain_1pct, thickness_1nm, angle_5deg, dead_2]
    test_on: [gaussian]
  - instruments: [thin_film]
    datasets: [mixed_lines]
    max_test: 250
    scenarios: [no_fault, calibration_1pct]
  - instruments: [thin_film]
    datasets: [usgs]
    max_validation: 96
    max_test: null
    scenarios: [no_fault, calibration_1pct, thickness_1nm]
    test_on: [gaussian]
  - instruments: [thin_film]
    datasets: [lamps]
    max_validation: 36
  - instruments: [sfpi]
    datasets: [usgs_thermal]
    max_validation: 48
    max_test: 240
    scenarios: [no_fault, calibration_1pct, gain_1pct, gap_drift_20nm, dead_2]
  - instruments: [sfpi]
    datasets: [sfpi_measured]
    inspect: true
  # The sweep over the number of filters. Its 36-filter coherence search is the first case.
  - instruments: [thin_film_12, thin_film_24, thin_film_48, designed_12, designed_24, designed_36, designed_48]
    datasets: [gaussian]
    methods: [peaks, gp, l1_gaussian2, wiener]
    snr_db: [50]
