package hub

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"datastash/internal/base/retry"
	"datastash/internal/connector/sqldb"
)

const (
	// probeDelay is how long work on the database runs before the first probe.
	probeDelay    = 500 * time.Millisecond
	probeInterval = 3 * time.Second
	probeTimeout  = 4 * time.Second
)

// ErrDatabaseDown means that the database refuses connections, or does not answer.
var ErrDatabaseDown = errors.New("the database does not answer; nothing can be imported until it is back")

// useDatabase runs work, which may retry for a minute. New connections probe
// the server meanwhile, and the first that fails ends work with ErrDatabaseDown.
func (h *Hub) useDatabase(ctx context.Context, work func(context.Context) error) error {
	if h.address.Path != "" {
		return work(ctx)
	}
	workCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for delay := probeDelay; retry.Sleep(workCtx, delay) == nil; delay = probeInterval {
			if h.isDatabaseDown(workCtx) {
				cancel(ErrDatabaseDown)
			}
		}
	}()
	err := work(workCtx)
	if err != nil && (context.Cause(workCtx) == ErrDatabaseDown || h.isDatabaseDown(ctx)) {
		return ErrDatabaseDown
	}
	return err
}

// isDatabaseDown reports whether a new connection fails, and logs the cause.
func (h *Hub) isDatabaseDown(ctx context.Context) bool {
	probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	db := sqldb.OpenReader(h.address, &retry.Retrier{Tries: 1})
	defer db.Close()
	err := db.Ping(probeCtx)
	if err == nil || ctx.Err() != nil {
		return false
	}
	slog.Warn("cannot connect to the database: " + err.Error())
	return true
}
