package pipeline

import (
	"fmt"

	"datastash/internal/base/diag"
)

// callRecovering returns the error of call. A panic in it fails the run instead
// of the process. component names the caller in the error.
func (r *runner) callRecovering(component string, call func() error) error {
	err := diag.CatchPanic(call)
	// A wrapped PanicError was recovered elsewhere, and already has its location.
	if panicked, ok := err.(*diag.PanicError); ok {
		err = fmt.Errorf("internal error: panic in %s: %s", component, diag.Redact(fmt.Sprint(panicked.Value)))
		r.fail(err)
	}
	return err
}
