# Online News Popularity (Fernandes et al.; UCI, CC BY 4.0).
name: onlinenews
kind: table
columns: [
  n_tokens_content, n_non_stop_unique_tokens, num_hrefs, average_token_length, kw_max_min, kw_avg_min,
  kw_min_max, kw_avg_max, kw_min_avg, kw_max_avg, kw_avg_avg, self_reference_min_shares,
  self_reference_max_shares, self_reference_avg_sharess, LDA_00, LDA_01, LDA_02, LDA_03, LDA_04,
  global_subjectivity, global_sentiment_polarity, global_rate_positive_words, global_rate_negative_words,
  rate_positive_words, rate_negative_words, avg_positive_polarity, avg_negative_polarity,
  title_subjectivity, title_sentiment_polarity, abs_title_subjectivity, abs_title_sentiment_polarity, shares
]
source:
  folder: onlinenews
  urls:
    - https://archive.ics.uci.edu/static/public/332/online+news+popularity.zip
  files:
    - member: OnlineNewsPopularity/OnlineNewsPopularity.csv
      sha256: b66d9088632308cc27fa35af847650d174a5a50503987c4e511de94a99d1c218
  published_shape: [39644, 32]
