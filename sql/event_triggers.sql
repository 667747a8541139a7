-- An event trigger sees the user's statements, and none of those that relata runs for them.
CREATE TABLE seen (n serial, event text, tag text, object text);
CREATE FUNCTION see() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
	-- The name is not qualified, so this fails under relata's own search path.
	IF TG_EVENT = 'ddl_command_start' THEN
		INSERT INTO seen (event, tag) VALUES (TG_EVENT, TG_TAG);
	ELSE
		INSERT INTO seen (event, tag, object)
		SELECT TG_EVENT, command_tag, object_identity FROM pg_event_trigger_ddl_commands();
	END IF;
END $$;
CREATE TABLE visit (page text, day date);
INSERT INTO visit VALUES ('/', '2024-01-01');
GRANT SELECT ON visit TO PUBLIC;
CREATE EVENT TRIGGER starts ON ddl_command_start EXECUTE FUNCTION see();
CREATE EVENT TRIGGER ends ON ddl_command_end EXECUTE FUNCTION see();

SELECT relata.adopt('visit', columns => false);
ALTER TABLE visit ADD seconds int DEFAULT 1;
ALTER TABLE visit DROP day;
ALTER TABLE visit RENAME page TO path;
DROP TABLE visit;
CREATE TABLE price (cents int) USING relata;

-- Here relata works inside a statement whose commands are being collected.
CREATE SCHEMA shop CREATE TABLE item (id int) USING relata_adopted;

DROP EVENT TRIGGER starts, ends;
SELECT event, tag, object FROM seen ORDER BY n;
