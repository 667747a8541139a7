# A compaction (c_) that is held up (h_) shows in relata.compaction_progress, and is gone from
# there once it has ended.
setup { CREATE TABLE price (sku int, cents int) USING relata; INSERT INTO price VALUES (1, 500); }
setup { UPDATE price SET cents = 600; }
setup { SELECT relata.compact('price'); }
setup { UPDATE price SET cents = 700; }
teardown { SET client_min_messages = warning; DROP TABLE price, relata_history.price_history; }

session holder
step h_lock { BEGIN; LOCK relata_history.price_segments IN SHARE MODE; }
step h_commit { COMMIT; }

session compactor
step c_compact { SELECT relata.compact('price'); }

session watcher
step w_look { SELECT table_name FROM relata.compaction_progress; }

permutation h_lock c_compact w_look h_commit w_look
