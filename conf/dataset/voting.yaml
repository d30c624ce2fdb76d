# Congressional Voting Records (Schlimmer; UCI, CC BY 4.0). `?` is a state.
name: voting
kind: labels
noise_states: new
drop: []
cut_at_median: []
source:
  folder: voting
  urls:
    - https://archive.ics.uci.edu/static/public/105/congressional+voting+records.zip
  files:
    - member: house-votes-84.data
      sha256: c87c14110a5ba91d4a1e313ec7392824458152bf071fa5f5452340488337936e
  header: false
  names: [
    party, handicapped-infants, water-project-cost-sharing, adoption-of-the-budget-resolution,
    physician-fee-freeze, el-salvador-aid, religious-groups-in-schools, anti-satellite-test-ban,
    aid-to-nicaraguan-contras, mx-missile, immigration, synfuels-corporation-cutback, education-spending,
    superfund-right-to-sue, crime, duty-free-exports, export-administration-act-south-africa
  ]
