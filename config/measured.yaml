# Ten real devices. Five give their own readings; on the other five, readings of real libraries are simulated.
# No method is told the noise level.
name: measured
version: 1
error: relative_l2
seeds: [0, 1, 2]
state_noise: false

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

settings:  # chosen on validation data, for libraries of a few hundred spectra
  nmf_learned: {atoms: 32}

scenarios:
  sensor: {photons: 100000, read_noise: 0.001, calibration_error: 0.01}
read_by: sensor

datasets:
  # The given matrix and nothing else. No owner's matrix is in the units of their readings, so the scale is free.
  # The camera's background must be in those units, so all methods get one round factor.
  sfpi_alone: {kind: sfpi_measured, examples: false, scale: free, folds: 3, readings_per_unit: 30}
  chip_alone: {kind: chip, examples: false, folds: 2}
  chip_lasers: {examples: false, folds: 2}
  as7341_alone: {kind: as7341, examples: false, scale: free, folds: 5}
  # Reference pairs. Each is tested once a seed, by a fold that has not seen its group.
  sfpi_pairs: {kind: sfpi_measured, folds: 3}
  chip_pairs: {kind: chip, folds: 2}
  as7341_pairs: {kind: as7341, folds: 5}
  as7341_diffuser_pairs: {kind: as7341_diffuser1, folds: 5}
  textiles_pairs: {kind: textiles, folds: 4}
  rainbow_pairs: {kind: rainbow, folds: 3}
  # Libraries, whose test spectra are the same with examples and without.
  lamps_alone: {kind: lamps, examples: false}
  tm30_alone: {kind: tm30, examples: false}
  sfu: {count: 600}
  sfu_alone: {kind: sfu, count: 600, examples: false}
  usgs: {count: 600, keep_groups: true}
  usgs_alone: {kind: usgs, count: 600, keep_groups: true, examples: false}
  plastics_alone: {kind: plastics, examples: false}

cases:
  - {instruments: [sfpi], datasets: [sfpi_alone, sfpi_pairs]}
  - {instruments: [chip], datasets: [chip_alone, chip_lasers, chip_pairs]}
  - {instruments: [as7341], datasets: [as7341_alone, as7341_pairs, as7341_diffuser_pairs]}
  - {instruments: [textiles], datasets: [textiles_pairs]}
  - {instruments: [rainbow], datasets: [rainbow_pairs]}
  - {instruments: [best_filters], datasets: [lamps_alone, lamps, sfu_alone, sfu]}
  - {instruments: [photodiodes], datasets: [tm30_alone, tm30]}
  - {instruments: [imec, imspoc], datasets: [usgs_alone, usgs]}
  - {instruments: [nir_filters], datasets: [plastics_alone, plastics]}
