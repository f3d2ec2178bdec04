package httpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"datastash/internal/config/tlsconfig"
	"datastash/internal/storage"
)

// CredentialsHint accompanies the statuses 401 and 403.
const CredentialsHint = "check the credentials and what they permit"

// transientStatuses are retried by default. 520 to 529 are the gateway errors of CDNs.
var transientStatuses = []int{408, 421, 425, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 525, 526, 527, 528, 529}

// ErrorClass says whether the rows of a request or the destination cause its failure.
type ErrorClass int

const (
	// DestinationError never rejects a row.
	DestinationError ErrorClass = iota
	// AvailabilityError, such as a timeout or 503, is the destination's unless it
	// persists while later rows are accepted.
	AvailabilityError
	// AmbiguousError, such as 403 or 500, is as likely to be the row's as the
	// destination's. The outcome of other rows decides.
	AmbiguousError
	// RowError is caused by a row of the request.
	RowError
)

// Error is a request, or one row of a bulk request, that failed.
type Error struct {
	// Status is 0 if there was no response.
	Status  int
	Message string
	Class   ErrorClass
	// Permanent says that a retry would fail in the same way.
	Permanent bool
	// AllRows says that a RowError applies to each row, so the batch is not bisected.
	AllRows bool

	unreachable bool          // the request was not sent
	inDoubt     bool          // the server may have processed the request
	retryAfter  time.Duration // the delay that a token endpoint has requested
}

func (e *Error) Error() string { return e.Message }

// needsIsolation reports whether only other rows can show what causes the error.
func (e *Error) needsIsolation() bool {
	return e != nil && (e.Class == AvailabilityError || e.Class == AmbiguousError)
}

// findError returns the *Error in err, or nil.
func findError(err error) *Error {
	failure, _ := errors.AsType[*Error](err)
	return failure
}

// classifyStatus returns the class of a status that is not a success, and a hint.
// urlVaries says that the URL is built from the row.
func classifyStatus(status int, urlVaries bool) (class ErrorClass, hint string) {
	switch status {
	case http.StatusBadRequest, http.StatusConflict, http.StatusPreconditionFailed, http.StatusRequestEntityTooLarge,
		http.StatusRequestURITooLong, http.StatusUnprocessableEntity, http.StatusRequestHeaderFieldsTooLarge:
		return RowError, ""
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone:
		if urlVaries {
			return RowError, ""
		}
		return AmbiguousError, "check the URL and the method"
	case http.StatusUnauthorized:
		return DestinationError, CredentialsHint
	case http.StatusForbidden:
		return AmbiguousError, CredentialsHint
	case http.StatusProxyAuthRequired:
		return DestinationError, "check the proxy's credentials"
	case http.StatusTooManyRequests:
		return DestinationError, ""
	}
	switch {
	case status/100 == 2: // with an error in the body
		return RowError, ""
	case status/100 == 3:
		return DestinationError, "this redirect is not followed; use the final URL"
	case status != http.StatusInternalServerError && slices.Contains(transientStatuses, status):
		return AvailabilityError, ""
	}
	return AmbiguousError, ""
}

// NewStatusError describes a response with a failure status.
func (c *Client) NewStatusError(r *Request, reply *Response) *Error {
	u, _ := ParseURL(r.URL) // it has been sent
	text := strings.TrimSpace(fmt.Sprintf("%s: %d %s", describe(r, u), reply.Status, http.StatusText(reply.Status)))
	if excerpt := formatExcerpt(c.redactSecrets(r, string(reply.Body))); excerpt != "" {
		text += ": " + excerpt
	}
	class, hint := classifyStatus(reply.Status, r.template != nil)
	if reply.Status == http.StatusUnauthorized && c.tokens != nil {
		hint = "new OAuth2 tokens are refused too; check the scopes and what the client may do"
	}
	// The Location of a URL with placeholders may repeat their values.
	if reply.Status/100 == 3 && r.template == nil {
		if to, err := u.Parse(reply.Header.Get("Location")); err == nil {
			hint += ", " + c.redactSecrets(r, storage.DisplayURL(to))
		}
	}
	if hint != "" {
		text += " (" + hint + ")"
	}
	// The rows of a request share its URL.
	isAboutURL := slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone}, reply.Status)
	return &Error{Status: reply.Status, Message: text, Class: class, Permanent: true, AllRows: isAboutURL}
}

// newTransportError describes a request that got no answer.
func (c *Client) newTransportError(r *Request, u *url.URL, err error) *Error {
	cause, hint := c.redactSecrets(r, err.Error()), tlsconfig.Hint(err)
	switch {
	case hint != "":
		cause += " (" + hint + ")"
	case errors.Is(err, context.DeadlineExceeded) && !isDialError(err):
		cause = fmt.Sprintf("no answer within %v", c.options.RequestTimeout)
	case isTimeout(err) && !isDialError(err):
		cause = "timed out waiting for the server"
	case errors.Is(err, io.EOF), errors.Is(err, fasthttp.ErrConnectionClosed):
		cause = "the server closed the connection"
	}
	failure := &Error{Message: describe(r, u) + ": " + cause, unreachable: isDialError(err)}
	switch {
	case err == errTooLarge:
		failure.Class, failure.Permanent = RowError, true
	case hint != "":
		failure.Permanent = true
	case !failure.unreachable:
		failure.Class, failure.inDoubt = AvailabilityError, true
	}
	return failure
}

func isTimeout(err error) bool {
	failure, ok := errors.AsType[interface {
		error
		Timeout() bool
	}](err)
	return ok && failure.Timeout()
}

func isDialError(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial"
}

// isStreamRefused reports whether an HTTP/2 request is certainly unprocessed: the server has said so with
// GOAWAY or REFUSED_STREAM, or its connection took no further stream. For a request with a body and
// no GetBody, net/http has these two messages for that, and no error type.
func isStreamRefused(err error) bool {
	return err != nil && (strings.Contains(err.Error(), "http2: Transport: cannot retry err [") || strings.Contains(err.Error(), "net/http: cannot rewind body"))
}

// isConnectionLost reports whether a connection was made and then lost.
func isConnectionLost(err error) bool {
	return !isTimeout(err) && !isDialError(err) && err != errTooLarge && tlsconfig.Hint(err) == ""
}

// describe returns the method and the URL of r for a message, without secrets or field values.
func describe(r *Request, u *url.URL) string {
	if r.template != nil {
		return r.method() + " " + r.template.String()
	}
	return r.method() + " " + storage.DisplayURL(u)
}
