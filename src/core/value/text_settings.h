/*-------------------------------------------------------------------------
 * text_settings.h
 *		Settings under which a value's text depends on nothing but the value.
 *-------------------------------------------------------------------------
 */
#ifndef RELATA_VALUE_TEXT_SETTINGS_H
#define RELATA_VALUE_TEXT_SETTINGS_H

extern int relata_text_settings_pin(void);

#endif
