// Package sqlite binds SQLite's C interface. Through database/sql each value
// would be boxed and each string allocated, which costs more than the insert,
// and an error would not have its offset in the query.
package sqlite

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"modernc.org/libc"
	_ "modernc.org/sqlite" // its init prepares the library
	lib "modernc.org/sqlite/lib"
)

// DB is a connection. One goroutine at a time may use it and its statements.
type DB struct {
	tls    *libc.TLS
	handle uintptr
	cache  map[string]*Statement
	// scratch holds SQL text or bound values, and image a serialized database.
	scratch, image cBuffer
	// callCount is the C memory in which CountCall counts.
	callCount cBuffer
}

// Error is a failed SQLite call.
type Error struct {
	Message string
	// Offset is the byte offset of the error in the statement, or -1.
	Offset int
	code   int32
}

func (e *Error) Error() string { return e.Message }

// IsDataError reports whether a value violated a constraint, a type or a size limit.
func (e *Error) IsDataError() bool {
	return e.code == lib.SQLITE_CONSTRAINT || e.code == lib.SQLITE_MISMATCH || e.code == lib.SQLITE_TOOBIG
}

// IsBusy reports whether another connection held a lock.
func (e *Error) IsBusy() bool {
	return e.code == lib.SQLITE_BUSY || e.code == lib.SQLITE_LOCKED || e.code == lib.SQLITE_PROTOCOL
}

// Open opens or creates the database at path, and executes the statements in
// setup. An empty path is a private database, which spills to an unnamed
// temporary file when it outgrows its cache.
func Open(path, setup string) (*DB, error) {
	db := &DB{tls: libc.NewTLS(), cache: map[string]*Statement{}}
	out := db.tls.Alloc(8)
	code := lib.Xsqlite3_open_v2(db.tls, db.toCString(path), out, lib.SQLITE_OPEN_READWRITE|lib.SQLITE_OPEN_CREATE|lib.SQLITE_OPEN_NOMUTEX, 0)
	db.handle = readPointer(out)
	db.tls.Free(8)
	err := db.toError(code)
	if err == nil {
		err = db.registerCountCall()
	}
	if err == nil {
		err = db.Exec(setup)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// Close frees the connection and its statements, and rolls back its transaction.
func (db *DB) Close() {
	for s := lib.Xsqlite3_next_stmt(db.tls, db.handle, 0); s != 0; s = lib.Xsqlite3_next_stmt(db.tls, db.handle, 0) {
		lib.Xsqlite3_finalize(db.tls, s)
	}
	lib.Xsqlite3_close_v2(db.tls, db.handle)
	libc.Xfree(db.tls, db.scratch.address)
	libc.Xfree(db.tls, db.image.address)
	libc.Xfree(db.tls, db.callCount.address)
	db.tls.Close()
}

// Interrupt makes the running statement fail. Any goroutine may call it, until Close.
func (db *DB) Interrupt() {
	tls := libc.NewTLS()
	defer tls.Close()
	lib.Xsqlite3_interrupt(tls, db.handle)
}

// CountCall is an SQL expression that is true, and adds 1 to GetCallCount.
const CountCall = countCallName + "()"

const countCallName = "datastash_count_call"

// GetCallCount returns how often CountCall has been evaluated.
func (db *DB) GetCallCount() int64 {
	return int64(binary.NativeEndian.Uint64(libc.GoBytes(db.callCount.address, 8)))
}

func (db *DB) registerCountCall() error {
	clear(db.callCount.reserve(db.tls, 8))
	function := countCall // The translated C code calls a pointer as a Go func value.
	return db.toError(lib.Xsqlite3_create_function(db.tls, db.handle, db.toCString(countCallName), 0, lib.SQLITE_UTF8,
		db.callCount.address, *(*uintptr)(unsafe.Pointer(&function)), 0, 0))
}

func countCall(tls *libc.TLS, context uintptr, _ int32, _ uintptr) {
	count := libc.GoBytes(lib.Xsqlite3_user_data(tls, context), 8)
	binary.NativeEndian.PutUint64(count, binary.NativeEndian.Uint64(count)+1)
	lib.Xsqlite3_result_int(tls, context, 1)
}

// Exec executes the statements in sql.
func (db *DB) Exec(sql string) error {
	return db.toError(lib.Xsqlite3_exec(db.tls, db.handle, db.toCString(sql), 0, 0, 0))
}

// CountChanges returns the number of rows that the last statement changed.
func (db *DB) CountChanges() int64 { return lib.Xsqlite3_changes64(db.tls, db.handle) }

// InTransaction reports whether a transaction is open.
func (db *DB) InTransaction() bool { return lib.Xsqlite3_get_autocommit(db.tls, db.handle) == 0 }

// Deserialize replaces the attached database called name with a read-only image.
// write fills a buffer of maxSize bytes, and returns the size of the image. The
// database must be detached before the next call, which reuses the buffer.
func (db *DB) Deserialize(name string, maxSize int, write func(image []byte) int) error {
	size := int64(write(db.image.reserve(db.tls, maxSize)))
	code := lib.Xsqlite3_deserialize(db.tls, db.handle, db.toCString(name), db.image.address, size, size, lib.SQLITE_DESERIALIZE_READONLY)
	if code != lib.SQLITE_OK {
		return &Error{libc.GoString(lib.Xsqlite3_errstr(db.tls, code)), -1, code}
	}
	return nil
}

func (db *DB) toError(code int32) error {
	if code == lib.SQLITE_OK || code == lib.SQLITE_ROW || code == lib.SQLITE_DONE {
		return nil
	}
	return &Error{libc.GoString(lib.Xsqlite3_errmsg(db.tls, db.handle)), int(lib.Xsqlite3_error_offset(db.tls, db.handle)), code & 0xFF}
}

// toCString copies text to the scratch buffer.
func (db *DB) toCString(text string) uintptr {
	copy(db.scratch.reserve(db.tls, len(text)+1), text+"\x00")
	return db.scratch.address
}

// cBuffer is C memory, which SQLite reads without a copy.
type cBuffer struct {
	address  uintptr
	capacity int
}

// reserve returns size bytes, and discards the previous content. The address is
// never null, which SQLite would bind as NULL instead of as empty text.
func (b *cBuffer) reserve(tls *libc.TLS, size int) []byte {
	if size >= b.capacity {
		libc.Xfree(tls, b.address)
		b.capacity = max(size+size/4, 1<<16)
		b.address = libc.Xmalloc(tls, libc.Tsize_t(b.capacity))
		if b.address == 0 {
			panic("out of memory")
		}
	}
	return libc.GoBytes(b.address, size)
}

func readPointer(address uintptr) uintptr {
	if bits.UintSize == 32 {
		return uintptr(binary.NativeEndian.Uint32(libc.GoBytes(address, 4)))
	}
	return uintptr(binary.NativeEndian.Uint64(libc.GoBytes(address, 8)))
}
