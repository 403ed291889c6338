"""The example configs, on made-up files in their publishers' formats."""

import shutil
from pathlib import Path

from tests.jobs import Jobs
from tests.tiny_logs import column

EXAMPLES = Path(__file__).parents[2] / "examples"
ONE_HOT = [f"onehot_feat{n}" for n in range(18)]

KUAIRAND = {
    "log_standard_4_08_to_4_21_pure.csv": [
        "user_id,video_id,date,hourmin,time_ms,is_click,is_like,play_time_ms,duration_ms,tab",
        "0,10,20220410,1200,1649563200000,1,0,15500,20000,1",
        "0,11,20220411,1200,1649649600000,0,0,900,8000,1",
        "0,11,20220412,1200,1649736000000,1,1,8000,8000,4",
    ],
    "log_standard_4_22_to_5_08_pure.csv": [
        "user_id,video_id,date,hourmin,time_ms,is_click,is_like,play_time_ms,duration_ms,tab",
        "1,10,20220422,1200,1650600000000,1,0,3000,20000,1",
    ],
    "log_random_4_22_to_5_08_pure.csv": ["not,read"],
    "user_features_pure.csv": [
        "user_id,user_active_degree,is_live_streamer,is_video_author,follow_user_num,"
        "follow_user_num_range,fans_user_num,friend_user_num,register_days," + ",".join(ONE_HOT),
        '0,full_active,0,1,20,"(10,50]",3,0,700,' + ",".join(["1.0"] * 17 + [""]),
    ],
    "video_features_basic_pure.csv": [
        "video_id,author_id,video_type,upload_dt,upload_type,video_duration,music_type,tag",
        '10,555,NORMAL,2022-04-09,ShortImport,20000.0,9.0,"39,68"',
        "11,555,NORMAL,2022-04-10,Web,,,39",
    ],
}
MOVIELENS = {
    "ratings.dat": ["1::10::5::978300000", "1::20::3::978400000", "2::10::4::979900000"],
    "users.dat": ["1::F::25::10::01234", "2::M::56::16::12345-6789"],
    "movies.dat": ["10::Café, The: A Story (1999)::Comedy|Drama", '20::"Quoted" (2000)::Horror'],
}


def jobs_for(config, folder, data_folder, files, encoding="utf-8"):
    (folder / data_folder).mkdir(parents=True)
    for name, lines in files.items():
        (folder / data_folder / name).write_text("\n".join(lines) + "\n", encoding)
    return Jobs(Path(shutil.copy(EXAMPLES / config, folder)))


def test_kuairand(tmp_path):
    jobs = jobs_for("kuairand.yaml", tmp_path, "KuaiRand-Pure/data", KUAIRAND)
    assert column(jobs.records("candidate"), "history") == [[], ["10"]]
    assert column(jobs.records("candidate"), "user__register_days") == [700, 700]
    impressions = jobs.records("ranker")
    assert column(impressions, "watch_time") == [15.5, 0, 8]
    assert column(impressions, "topics") == [["39", "68"], ["39"], ["39"]]
    assert column(impressions, "video_seconds") == [20, None, None]
    assert column(impressions, "channel_watches") == [0, 1, 1]


def test_movielens(tmp_path):
    jobs = jobs_for("movielens.yaml", tmp_path, "ml-1m", MOVIELENS, "latin-1")
    assert column(jobs.records("candidate"), "label") == ["10", "20"]
    assert column(jobs.records("candidate"), "user__gender") == ["F", "F"]
    assert jobs.store.catalogue.videos.to_pylist() == [
        {"video": "10", "title": "Café, The: A Story (1999)", "topics": ["Comedy", "Drama"]},
        {"video": "20", "title": '"Quoted" (2000)', "topics": ["Horror"]},
    ]
