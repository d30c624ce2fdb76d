# Backache in pregnancy, from PMLB. The paper's bins are unknown, so its scores are not comparable.
name: backache
kind: labels
noise_states: new
drop: [id]
cut_at_median: [col_4, col_5, col_6, col_7, col_8]
source:
  folder: backache
  urls:
    - https://github.com/EpistasisLab/pmlb/raw/master/datasets/backache/backache.tsv.gz
  files:
    - member: backache.tsv
      sha256: ca7e1e5bbd402ed8a33472ae98912d0bc78e7f544e505d507994b3f169649e77
  separator: "\t"
