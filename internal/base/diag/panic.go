package diag

import (
	"fmt"
	"log/slog"
	"runtime/debug"
)

// PanicError is a recovered panic. Retrying the call is unlikely to help.
type PanicError struct{ Value any }

func (e *PanicError) Error() string { return Redact(fmt.Sprintf("internal error: panic: %v", e.Value)) }

// CatchPanic returns the error of call. If call panics, it logs the stack and
// returns a *PanicError. Every goroutine that works on a job or request runs
// under it, so that a bug fails that job and not the process.
func CatchPanic(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{value}
			slog.Error(fmt.Sprintf("%v\n%s", err, debug.Stack()))
		}
	}()
	return call()
}
