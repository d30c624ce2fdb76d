# Superconductivity Data (Hamidieh; UCI, CC BY 4.0). The misspelling in the URL is the publisher's.
name: superconduct
kind: table
columns: [
  mean_atomic_mass, wtd_mean_atomic_mass, gmean_atomic_mass, wtd_gmean_atomic_mass, entropy_atomic_mass,
  wtd_entropy_atomic_mass, range_atomic_mass, wtd_range_atomic_mass, std_atomic_mass, wtd_std_atomic_mass,
  mean_fie, wtd_mean_fie, gmean_fie, wtd_entropy_fie, range_fie, wtd_range_fie, wtd_std_fie,
  mean_atomic_radius, gmean_atomic_radius, wtd_gmean_atomic_radius, wtd_entropy_atomic_radius,
  wtd_range_atomic_radius, std_atomic_radius, wtd_std_atomic_radius, mean_Density, wtd_mean_Density,
  gmean_Density, wtd_gmean_Density, entropy_Density, wtd_entropy_Density, range_Density, wtd_range_Density,
  std_Density, wtd_std_Density, mean_ElectronAffinity, wtd_mean_ElectronAffinity, gmean_ElectronAffinity,
  wtd_gmean_ElectronAffinity, entropy_ElectronAffinity, wtd_entropy_ElectronAffinity,
  range_ElectronAffinity, wtd_range_ElectronAffinity, std_ElectronAffinity, wtd_std_ElectronAffinity,
  mean_FusionHeat, wtd_mean_FusionHeat, gmean_FusionHeat, wtd_gmean_FusionHeat, entropy_FusionHeat,
  wtd_entropy_FusionHeat, wtd_range_FusionHeat, std_FusionHeat, wtd_std_FusionHeat,
  mean_ThermalConductivity, wtd_mean_ThermalConductivity, gmean_ThermalConductivity,
  wtd_gmean_ThermalConductivity, entropy_ThermalConductivity, wtd_entropy_ThermalConductivity,
  wtd_range_ThermalConductivity, std_ThermalConductivity, wtd_std_ThermalConductivity, wtd_mean_Valence,
  entropy_Valence, wtd_entropy_Valence, wtd_range_Valence, wtd_std_Valence, critical_temp
]
source:
  folder: superconduct
  urls:
    - https://archive.ics.uci.edu/static/public/464/superconductivty+data.zip
  files:
    - member: train.csv
      sha256: 4dfb6e3a1f6ffd969e5a5e42f093c4800d1e2a6c8b1e309f8fcd9f23d86952f3
  published_shape: [21263, 68]
