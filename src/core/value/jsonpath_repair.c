/*-------------------------------------------------------------------------
 * jsonpath_repair.c
 *		Put back the parentheses that the text of a jsonpath lacks.
 *
 * An expression that an accessor follows needs parentheses, and PostgreSQL does not always print
 * them.  After "!", "exists" and "is unknown" it is clear where they go.  After a number, as in
 * "@ + 1.abs()", each place is tried, since more than one value can have that text.
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/datum.h"

#include "core/value/attempt.h"
#include "core/value/jsonpath_repair.h"
#include "core/value/type_parts.h"

#define DIGITS "0123456789"
#define MOST_TRIALS 2000

typedef struct Search
{
	const char *printed;
	int trials;
	int found; /* different values with that text; 2 stands for more */
	Datum value;
} Search;

/* The place after the character here, or after the whole string that begins here. */
static const char *
pass_token(const char *at)
{
	if (*at != '"')
		return at + 1;
	for (at++; *at != '\0' && *at != '"'; at++)
		at += *at == '\\' && at[1] != '\0';
	return at + (*at != '\0');
}

static bool
is_accessor(const char *at)
{
	return *at != '\0' && strchr(".[?", *at) != NULL;
}

static char *
enclose(const char *text, int start, int end)
{
	return psprintf("%.*s(%.*s)%s", start, text, end - start, text + start, text + end);
}

static bool
ends_with(const StringInfoData *text, const char *suffix)
{
	int length = (int) strlen(suffix);

	return text->len >= length && strcmp(text->data + text->len - length, suffix) == 0;
}

static char *
enclose_predicates(const char *text)
{
	StringInfo out = makeStringInfo();
	List *starts = NIL; /* of the groups that are open, each with the keyword before it */

	while (*text != '\0')
	{
		const char *end = pass_token(text);
		bool is_unknown = strncmp(text, ") is unknown", strlen(") is unknown")) == 0;
		int start = -1;

		if (is_unknown)
			end = text + strlen(") is unknown");
		if (*text == '(' && ends_with(out, "exists "))
			starts = lappend_int(starts, out->len - (int) strlen("exists "));
		else if (*text == '(')
			starts = lappend_int(starts, out->len - ends_with(out, "!"));
		else if (*text == ')' && starts != NIL)
		{
			start = llast_int(starts);
			starts = list_delete_last(starts);
		}
		appendBinaryStringInfo(out, text, (int) (end - text));
		text = end;
		if (start >= 0 && (is_unknown || out->data[start] != '(') && is_accessor(text))
		{
			const char *enclosed = enclose(out->data, start, out->len);

			resetStringInfo(out);
			appendStringInfoString(out, enclosed);
		}
	}
	return out->data;
}

/* The end of the first number that is a right operand and has an accessor; or NULL. */
static const char *
find_bare_number(const char *text)
{
	for (const char *at = text; *at != '\0'; at = pass_token(at))
	{
		const char *digits = *at == ' ' ? at + 1 + (at[1] == '-') : at;
		const char *end = digits + strspn(digits, DIGITS);

		if (*at != ' ' || end == digits)
			continue;
		if (*end == '.' && strspn(end + 1, DIGITS) > 0)
			end += 1 + strspn(end + 1, DIGITS);
		if (is_accessor(end))
			return end;
	}
	return NULL;
}

static void
try_reading(Search *search, const char *text)
{
	Datum value;

	if (!relata_attempt_input(text, JSONPATHOID, -1, &value) ||
		strcmp(relata_value_output(value, JSONPATHOID), search->printed) != 0)
		return;
	if (search->found == 0 || !datum_image_eq(value, search->value, false, -1))
		search->found++;
	if (search->found == 1)
		search->value = value;
}

static void
enclose_operations(Search *search, const char *text)
{
	const char *end = find_bare_number(text);

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (++search->trials > MOST_TRIALS)
		return;
	if (end == NULL)
		try_reading(search, text);
	for (const char *at = text;
		 end != NULL && at < end && search->found < 2 && search->trials <= MOST_TRIALS;
		 at = pass_token(at))
		if (at == text || strchr(" ([,", at[-1]) != NULL)
			enclose_operations(search, enclose(text, (int) (at - text), (int) (end - text)));
}

/*
 * Read text that jsonpath_in() has refused.  Of several values that have it, this gives the first.
 */
RelataReadback
relata_jsonpath_repair(const char *text, Datum *value)
{
	Search search = {.printed = text};

	enclose_operations(&search, enclose_predicates(text));
	*value = search.value;
	if (search.found == 0)
		return RELATA_READ_FAILED;
	return search.found == 1 && search.trials <= MOST_TRIALS ? RELATA_READ_WHOLE :
															   RELATA_READ_SAME_TEXT;
}
