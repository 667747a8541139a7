/*-------------------------------------------------------------------------
 * object_ref.h
 *		Values that stand for objects of the database: regclass and its kin, and aclitem.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_OBJECT_REF_H
#define RELATA_VALUE_OBJECT_REF_H

/* An object, as a value of some type names it.  A role within an aclitem has that type. */
typedef struct RelataObjectRef
{
	Oid type;
	Oid object;
} RelataObjectRef;

typedef char *(*RelataObjectNamer)(RelataObjectRef ref, void *argument);

extern bool relata_type_names_objects(Oid type);
extern char *relata_object_name(RelataObjectRef ref);
extern char *relata_object_value_print(Datum value, Oid type, RelataObjectNamer name,
									   void *argument);
extern bool relata_object_find(const char *name, Oid type, Oid *object);
extern bool relata_object_value_read(const char *text, Oid type, Datum *value);

#endif
