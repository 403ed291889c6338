# KuaiRand-Pure: Gao et al., "KuaiRand", CIKM 2022. CC BY-SA 4.0.
# Download it from https://zenodo.org/records/10439422 and unpack it beside this file.
output: out/kuairand
watches:
  path: KuaiRand-Pure/data/log_standard_*
  user: user_id
  video: video_id
  time: time_ms
  watch_time: play_time_ms
  where: {is_click: 1}
  context: [tab]
impressions:
  path: KuaiRand-Pure/data/log_standard_*
  user: user_id
  video: video_id
  time: time_ms
  clicked: is_click
  watch_time: play_time_ms
  context: [tab]
users:
  path: KuaiRand-Pure/data/user_features_pure.csv*
  id: user_id
  categorical: [user_active_degree, is_live_streamer, is_video_author, onehot_feat0, onehot_feat1,
                onehot_feat2, onehot_feat3, onehot_feat4, onehot_feat5, onehot_feat6, onehot_feat7,
                onehot_feat8, onehot_feat9, onehot_feat10, onehot_feat11]
  numeric: [follow_user_num, fans_user_num, friend_user_num, register_days]
videos:
  path: KuaiRand-Pure/data/video_features_basic_pure.csv*
  id: video_id
  channel: author_id
  topics: tag
  uploaded: upload_dt
  duration: video_duration
  duration_unit: ms
  categorical: [video_type, upload_type, music_type]
