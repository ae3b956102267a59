// Package model holds what the scheduler's core and the database have in
// common: the configuration, the durable records, and the changes to them.
//
// A record is immutable once it has been handed to anyone. To change one, copy
// it, and replace any slice, map or pointer that is to differ. That lets the
// core, the commit in flight and every reader share records without locks.
//
// Records are stored by field name, so a field may be added but not renamed.
package model
