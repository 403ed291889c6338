# MovieLens-1M: Harper and Konstan, "The MovieLens Datasets", ACM TiiS 2015. For research only.
# Download it from https://grouplens.org/datasets/movielens/1m/ and unpack it beside this file.
# Every rating counts as a watch. There are no impressions, so the bundle has no ranker.
output: out/movielens
watches:
  path: ml-1m/ratings*.dat*
  delimiter: "::"
  columns: [user, movie, rating, time]
  user: user
  video: movie
  time: time
  time_unit: s
users:
  path: ml-1m/users.dat
  delimiter: "::"
  columns: [user, gender, age, occupation, zip]
  id: user
  categorical: [gender, occupation]
  numeric: [age]
videos:
  path: ml-1m/movies.dat
  delimiter: "::"
  columns: [movie, title, genres]
  encoding: latin-1
  id: movie
  title: title
  topics: genres
