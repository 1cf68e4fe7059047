# Real scenes, read through measured matrices as cubes and as mosaic frames, and a generated thermal scene.
# auto is told nothing of the noise. The baselines are tuned for its true level, on a generated scene.
name: imaging
version: 1
error: relative_l2
state_noise: false

variants: {per_pixel: auto, gaussian: auto, nlm: auto, bilinear: auto, ppid: auto}
spatial: {per_pixel: per_pixel, gaussian: gaussian, nlm: nlm, bilinear: bilinear, ppid: ppid}

instruments:
  best_filters_cube: {kind: best_filters, bands: "400:700:10"}
  best_filters_mosaic: {kind: best_filters, bands: "400:700:10", mosaic: 4x4}
  imec_cube: {kind: imec, bands: "600:870:10"}
  imec_mosaic: {kind: imec, bands: "600:870:10", mosaic: 5x5}

# A square from the middle of each scene keeps the cost of taking each pixel alone within minutes.
datasets:
  cave: {kind: sfu, scenes: [chart_and_stuffed_toy, sponges, stuffed_toys, cloth], side: 96}
  jasper_ridge: {kind: usgs, count: 600, scenes: [jasper_ridge], side: 100}
  gas_plume: {kind: thermal_lines, count: 300, scenes: [gas_plume], side: 48}

cases:
  - {instruments: [best_filters_cube], datasets: [cave], snr_db: [20, 30, 40], methods: &cubes [auto, per_pixel, gaussian, nlm]}
  - {instruments: [imec_cube], datasets: [jasper_ridge], snr_db: [20, 40], methods: *cubes}
  - {instruments: [sfpi], datasets: [gas_plume], snr_db: [30], methods: *cubes}
  - {instruments: [best_filters_mosaic], datasets: [cave], snr_db: [35], methods: &mosaics [auto, per_pixel, gaussian, bilinear, ppid]}
  - {instruments: [imec_mosaic], datasets: [jasper_ridge], snr_db: [35], methods: *mosaics}
