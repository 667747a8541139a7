/*-------------------------------------------------------------------------
 * read_context.h
 *		What a table with no time predicate means to the code that is running.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_CATALOG_READ_CONTEXT_H
#define RELATA_CATALOG_READ_CONTEXT_H

#include "datatype/timestamp.h"

typedef enum RelataAxis
{
	RELATA_SYSTEM_AXIS,
	RELATA_VALID_AXIS
} RelataAxis;

/* The first argument of viewpoint_bound(). */
typedef enum RelataBound
{
	RELATA_BOUND_SYSTEM_FROM, /* system_from <= this */
	RELATA_BOUND_SYSTEM_TO,	  /* system_to > this */
	RELATA_BOUND_VALID_FROM,
	RELATA_BOUND_VALID_TO
} RelataBound;

/* The first three say what a table with reads => 'all' means when no time is in force. */
typedef enum RelataReadMode
{
	RELATA_READ_ALL,		/* every version, for someone who is looking */
	RELATA_READ_KNOWN,		/* the versions that are believed, deleted rows included */
	RELATA_READ_LIVE,		/* live rows, for whatever writes or decides */
	RELATA_READ_PRESENT,	/* live rows, whatever times are set; nothing inside undoes this */
	RELATA_READ_FIRST_RULES /* the rules of release 1.0, to replay what that sealed */
} RelataReadMode;

/* A time that takes the place of a setting, for the role that it was made by or for. */
typedef struct RelataImposedTime
{
	bool is_set;
	TimestampTz time;
	const char *refusal; /* if there is a time that cannot be honoured: a hint, in static memory */
	Oid user;			 /* InvalidOid if nothing is imposed */
	int present_only;	 /* it does not reach into a further RELATA_READ_PRESENT */
	int trigger_depth;	 /* at which it was imposed */
	uint64 serial;		 /* a setting that is made later outranks it */
	bool past_barrier;	 /* it has come through a barrier view: see core/query/barrier.c */
} RelataImposedTime;

/* A value of relata.system_time or relata.valid_time. */
typedef struct RelataTimeSetting
{
	bool is_set;
	bool is_skipped; /* see clock_literals.c */
	TimestampTz time;
	Oid definer;   /* the role that relata or the server was acting as when it was set, if any */
	uint64 serial; /* counts the settings made in this process */
} RelataTimeSetting;

/* The settings that the caller of a SECURITY DEFINER function has, by axis. */
typedef struct RelataCallerSettings
{
	RelataTimeSetting present[2];
	RelataTimeSetting lasting[2]; /* as they will be once the transaction has committed */
} RelataCallerSettings;

/* Callers only keep one of these, to give it back. */
typedef struct RelataReadContext
{
	RelataReadMode mode;
	int trigger_depth; /* at which that was chosen */
	int present_only;  /* how many RELATA_READ_PRESENT are in force */
	int setting_depth; /* the depth of triggers down to which the settings can be honoured */
	bool first_rules;
	RelataImposedTime imposed[2];
	uint64 first_serial[2]; /* earlier settings are those of a definer function's callers */
} RelataReadContext;

/* The parts of relata_read_context_shape(). */
#define RELATA_SHAPE_MODE 0x03
#define RELATA_SHAPE_FIRST_RULES 0x04
#define RELATA_SHAPE_AXIS(axis) (0x38 << (3 * (axis)))

/* Run a statement, which must not jump out, and then go back to the read context "outer". */
#define RELATA_READ_AND_LEAVE(outer, ...) \
	do \
	{ \
		PG_TRY(); \
		{ \
			__VA_ARGS__; \
		} \
		PG_FINALLY(); \
		{ \
			relata_read_context_leave(outer); \
		} \
		PG_END_TRY(); \
	} while (false)

/* Run a statement, and all that it calls, in a RelataReadMode. */
#define RELATA_READ_AS(mode, ...) \
	do \
	{ \
		const RelataReadContext outer_read_context = relata_read_context_enter(mode); \
\
		RELATA_READ_AND_LEAVE(&outer_read_context, __VA_ARGS__); \
	} while (false)

extern void relata_read_context_init(void);

extern RelataReadContext relata_read_context_save(void);
extern RelataReadContext relata_read_context_enter(RelataReadMode mode);
extern void relata_read_context_leave(const RelataReadContext *outer);
extern RelataReadMode relata_read_context_mode(void);
extern bool relata_read_context_is_present(void);
extern bool relata_read_context_has_first_rules(void);

extern bool relata_read_context_time(RelataAxis axis, TimestampTz *time);
extern void relata_read_context_require_present(Oid relid);
extern RelataImposedTime relata_read_context_capture(RelataAxis axis);
extern void relata_read_context_impose(RelataAxis axis, const RelataImposedTime *imposed);
extern void relata_read_context_resume(RelataAxis axis, const RelataImposedTime *captured);

extern void relata_read_context_own_settings(void);
extern void relata_read_context_enter_definer(Oid function, RelataCallerSettings *caller);
extern void relata_read_context_restore_settings(const RelataCallerSettings *caller);

extern int relata_read_context_shape(void);
extern bool relata_read_context_has_moved(void);
extern bool relata_read_context_is_local(void);
extern void relata_read_context_tell_workers(void);

#endif
