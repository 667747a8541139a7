ALTER FUNCTION relata.kept_time COST 4;
