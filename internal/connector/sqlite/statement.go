package sqlite

import (
	"modernc.org/libc"
	lib "modernc.org/sqlite/lib"

	"datastash/event"
	"datastash/internal/base/mem"
)

const maxCachedStatements = 64

// Statement is a prepared statement.
type Statement struct {
	db     *DB
	handle uintptr
}

// Prepare compiles the first statement of sql, and returns the text after it.
// The statement is nil if sql has only comments.
func (db *DB) Prepare(sql string) (s *Statement, rest string, err error) {
	out := db.tls.Alloc(16)
	defer db.tls.Free(16)
	text := db.toCString(sql)
	if err := db.toError(lib.Xsqlite3_prepare_v2(db.tls, db.handle, text, -1, out, out+8)); err != nil || readPointer(out) == 0 {
		return nil, "", err
	}
	return &Statement{db, readPointer(out)}, sql[readPointer(out+8)-text:], nil
}

// PrepareCached is Prepare with a cache. The statement is valid until the next call.
func (db *DB) PrepareCached(sql string) (*Statement, error) {
	if s := db.cache[sql]; s != nil {
		return s, nil
	}
	if len(db.cache) == maxCachedStatements {
		for _, s := range db.cache {
			lib.Xsqlite3_finalize(db.tls, s.handle)
		}
		clear(db.cache)
	}
	s, _, err := db.Prepare(sql)
	if err != nil {
		return nil, err
	} else if s == nil {
		return nil, &Error{Message: "the statement is empty", Offset: -1}
	}
	db.cache[sql] = s
	return s, nil
}

// CountColumns returns the number of columns in the result.
func (s *Statement) CountColumns() int { return int(lib.Xsqlite3_column_count(s.db.tls, s.handle)) }

// IsQuery reports whether the statement returns rows and changes nothing.
func (s *Statement) IsQuery() bool {
	return s.CountColumns() > 0 && lib.Xsqlite3_stmt_readonly(s.db.tls, s.handle) != 0
}

// DescribeColumn returns the name and the declared type of a result column.
func (s *Statement) DescribeColumn(index int) (name, declaredType string) {
	tls, i := s.db.tls, int32(index)
	return libc.GoString(lib.Xsqlite3_column_name(tls, s.handle, i)), libc.GoString(lib.Xsqlite3_column_decltype(tls, s.handle, i))
}

// Run binds parameters and executes the statement. A parameter that is not an
// integer, a float or a string is NULL. visitRow is called for each result row,
// and its error ends the run; it may be nil if there is no result.
func (s *Statement) Run(parameters []event.Value, visitRow func() error) error {
	tls, size := s.db.tls, 0
	for _, v := range parameters {
		text, _ := v.Str()
		size += len(text)
	}
	scratch, offset := s.db.scratch.reserve(tls, size), 0
	for i, v := range parameters {
		var code int32
		switch number := int32(i + 1); v.Kind() {
		case event.KindInt:
			code = lib.Xsqlite3_bind_int64(tls, s.handle, number, v.Int())
		case event.KindFloat:
			code = lib.Xsqlite3_bind_double(tls, s.handle, number, v.Float())
		case event.KindString:
			length := copy(scratch[offset:], v.String())
			code = s.bindText(number, offset, length)
			offset += length
		default:
			code = lib.Xsqlite3_bind_null(tls, s.handle, number)
		}
		if code != lib.SQLITE_OK {
			return s.db.toError(code)
		}
	}
	return s.execute(visitRow)
}

// bindText binds length bytes at offset in the scratch buffer, without a copy.
func (s *Statement) bindText(number int32, offset, length int) int32 {
	return lib.Xsqlite3_bind_text(s.db.tls, s.handle, number, s.db.scratch.address+uintptr(offset), int32(length), lib.SQLITE_STATIC)
}

func (s *Statement) execute(visitRow func() error) error {
	defer lib.Xsqlite3_reset(s.db.tls, s.handle)
	for {
		code := lib.Xsqlite3_step(s.db.tls, s.handle)
		if code != lib.SQLITE_ROW {
			return s.db.toError(code)
		}
		if err := visitRow(); err != nil {
			return err
		}
	}
}

// ReadValue returns a column of the current row. Text and blobs are strings,
// which are valid only until visitRow returns.
func (s *Statement) ReadValue(index int) (v event.Value, isBlob bool) {
	tls, i := s.db.tls, int32(index)
	var address uintptr
	switch lib.Xsqlite3_column_type(tls, s.handle, i) {
	case lib.SQLITE_NULL:
		return event.Null(), false
	case lib.SQLITE_INTEGER:
		return event.Int(lib.Xsqlite3_column_int64(tls, s.handle, i)), false
	case lib.SQLITE_FLOAT:
		return event.Float(lib.Xsqlite3_column_double(tls, s.handle, i)), false
	case lib.SQLITE_TEXT:
		address = lib.Xsqlite3_column_text(tls, s.handle, i)
	default:
		address, isBlob = lib.Xsqlite3_column_blob(tls, s.handle, i), true
	}
	return event.String(mem.String(libc.GoBytes(address, int(lib.Xsqlite3_column_bytes(tls, s.handle, i))))), isBlob
}
