// Package ingest turns JSON documents into rows of a database.
//
// Append returns only after its rows are committed. Calls that arrive during a
// commit share the next one, so the cost of a flush to the disk is spread over
// all waiting senders and a lone sender never waits for a timer. The requests for
// a table that another session has locked wait on a second connection.
package ingest

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
)

const (
	// maxGroup is the most requests in one transaction.
	maxGroup = 1024
	// maxTables is how many tables' layouts are remembered.
	maxTables = 1000
	// maxNames is the most columns of any database's table.
	maxNames = 2000
	// maxPooled is the size of the largest document whose memory is used again.
	maxPooled = 1 << 20
	// tries bounds how long senders wait for a database that is away: about 3 s.
	tries = 6
	// giveUpAfter bounds that wait if each try times out.
	giveUpAfter = 6 * time.Second
	// mainLockTimeout and spareLockTimeout limit one wait for a lock, and maxLockWait all waits of a request.
	mainLockTimeout, spareLockTimeout, maxLockWait = 100 * time.Millisecond, time.Second, 30 * time.Second
)

// Invalid is a document that can never be stored as it is.
type Invalid struct{ error }

func invalidf(format string, args ...any) error { return Invalid{fmt.Errorf(format, args...)} }

// Refused lists the rows that the table did not take. None of their document
// was stored.
type Refused []sqldb.Rejection

func (r Refused) Error() string {
	return fmt.Sprintf("nothing was stored, because of row %d: %s", r[0].Row+1, r[0].Reason)
}

// ErrKeyUsed means that an idempotency key came before with another document.
var ErrKeyUsed = errors.New("nothing was stored, because this Idempotency-Key was used with another body; give each request a key of its own")

// Receipt says what became of a document.
type Receipt struct {
	Table string `json:"table"`
	// Rows counts the rows that were added.
	Rows int `json:"rows"`
	// Repeated is set if the idempotency key had been used with this document.
	Repeated bool `json:"repeated,omitempty"`
}

// Store writes to one database. It is safe for concurrent use.
type Store struct {
	// spare has the requests for lockedTables, whose keys are names, and main all others.
	main, spare  *committer
	lockedTables sync.Map
	stop         context.CancelFunc

	parsers sync.Pool // of *event.Batch
}

// target is a table, and its requests that are not in use.
type target struct {
	*sqldb.Table
	spare sync.Pool
}

type request struct {
	*sqldb.Batch
	to    *target
	done  chan error
	names map[event.Key]struct{}
}

// fill refuses more names than any table can hold, before they become columns.
func (r *request) fill(rows Rows) error {
	clear(r.names)
	err := rows(func(row []event.Field) {
		for i := 0; i < len(row) && len(r.names) <= maxNames; i++ {
			r.names[row[i].Key] = struct{}{}
		}
		if len(r.names) <= maxNames {
			r.Add(row)
		}
	})
	if len(r.names) > maxNames {
		return invalidf("the rows have more than %d different names, and each would be a column; nest them in one field", maxNames)
	}
	return err
}

// Open connects to a database. One that is only unavailable is no error.
func Open(ctx context.Context, address sqldb.Address) (*Store, error) {
	s := &Store{
		main:    newCommitter(address, mainLockTimeout),
		spare:   newCommitter(address, spareLockTimeout),
		parsers: sync.Pool{New: func() any { return new(event.Batch) }},
	}
	if err := s.main.db.Ping(ctx); errors.As(err, new(*retry.ExhaustedError)) {
		slog.Warn("the database is unavailable; each request will try it again: " + err.Error())
	} else if err != nil {
		return nil, err
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	go s.main.commitGroups(ctx)
	go s.spare.commitGroups(ctx)
	return s, nil
}

// Close fails the calls that are still waiting.
func (s *Store) Close() error {
	s.stop()
	return errors.Join(s.main.close(), s.spare.close())
}

// Append stores all the rows of a document or none. A key that is not empty
// makes a repeat add nothing. Errors other than Invalid, Refused and ErrKeyUsed
// are the database's.
func (s *Store) Append(read Reader, document []byte, key string) (Receipt, error) {
	for start := time.Now(); ; {
		receipt, err := s.tryAppend(read, document, key)
		if !errors.Is(err, sqldb.ErrLocked) || time.Since(start) > maxLockWait {
			return receipt, err
		}
	}
}

func (s *Store) tryAppend(read Reader, document []byte, key string) (Receipt, error) {
	parser := s.parsers.Get().(*event.Batch)
	name, rows, err := read(parser, document)
	if err == nil {
		err = CheckName(name)
	}
	if err != nil {
		return Receipt{}, err
	}
	name = strings.Clone(name)
	c := s.main
	if _, isLocked := s.lockedTables.Load(name); isLocked {
		c = s.spare
	}
	to := c.getTarget(name)
	r := to.spare.Get().(*request)
	r.Reset()
	if r.IdempotencyKey, r.Atomic = key, true; key != "" {
		sum := sha256.Sum256(document)
		r.Digest = hex.EncodeToString(sum[:16])
	}
	if err := r.fill(rows); err != nil {
		return Receipt{}, err
	}
	if len(document) <= maxPooled {
		parser.Reset()
		s.parsers.Put(parser)
	}
	if err = c.await(r); errors.Is(err, sqldb.ErrLocked) {
		s.lockedTables.Store(name, true)
	} else if c == s.spare {
		s.lockedTables.Delete(name)
	}
	if err != nil {
		return Receipt{}, err
	}
	receipt := Receipt{Table: name, Rows: r.Len(), Repeated: r.Repeated}
	switch {
	case r.Altered:
		return Receipt{}, ErrKeyUsed
	case r.Repeated:
		receipt.Rows = 0
	case len(r.Rejections) > 0:
		return Receipt{}, Refused(r.Rejections)
	}
	if len(document) <= maxPooled {
		to.spare.Put(r)
	}
	return receipt, nil
}

// CheckName refuses a table's name that some database would not take, or that
// belongs to the database or to datastash.
func CheckName(name string) error {
	switch lower := strings.ToLower(name); {
	case name == "" || len(name) > schema.MaxName || !utf8.ValidString(name) ||
		strings.ContainsFunc(name, unicode.IsControl) || name != strings.TrimSpace(name):
		return invalidf("a table's name has 1 to %d bytes, with no control character and no space at either end", schema.MaxName)
	case strings.HasPrefix(lower, "_datastash"), strings.HasPrefix(lower, "sqlite_"), strings.HasPrefix(lower, "pg_"):
		return invalidf("the name %q is reserved; choose one that does not start with _datastash, sqlite_ or pg_", name)
	}
	return nil
}

// Passing reports whether an error of Append means that the database is away or
// busy, so that the same call may succeed later.
func Passing(err error) bool {
	_, gaveUp := errors.AsType[*retry.ExhaustedError](err)
	return gaveUp || errors.Is(err, errClosed) || errors.Is(err, sqldb.ErrLocked) || errors.Is(err, context.Canceled)
}
