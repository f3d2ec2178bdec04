package httpclient

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
)

// KeyUsed is part of the hub's 422 to an Idempotency-Key that it has stored with
// another body.
type KeyUsed struct {
	Used bool `json:"key_used"`
}

// arrivedBefore reports whether the hub has the rows that r.Key names. Rows that
// are read again after a crash may make another body, as by their @timestamp.
func arrivedBefore(r *Request, reply *Response) bool {
	if reply.Status != http.StatusUnprocessableEntity || r.Key == "" || r.Header[keyHeader] != nil {
		return false
	}
	var key KeyUsed
	return json.Unmarshal(reply.Body, &key) == nil && key.Used
}

// gatewayStatuses say that a gateway forwarded the request and got no valid response.
var gatewayStatuses = []int{http.StatusBadGateway, http.StatusGatewayTimeout, 520, 524}

// unansweredKeys holds the Idempotency-Keys of requests that the server may still be
// processing. It answers a retry of such a request with 409.
type unansweredKeys struct{ keys sync.Map }

// record adds or removes the key of r, by the result of one round trip.
func (u *unansweredKeys) record(r *Request, reply *Response, err error) {
	key := r.getIdempotencyKey()
	switch {
	case key == "" || err != nil && isDialError(err):
	case err != nil || slices.Contains(gatewayStatuses, reply.Status):
		u.keys.Store(key, struct{}{})
	case reply.Status != http.StatusConflict && !slices.Contains(transientStatuses, reply.Status):
		u.keys.Delete(key)
	}
}

func (u *unansweredKeys) contains(r *Request) bool {
	_, found := u.keys.Load(r.getIdempotencyKey())
	return found
}

func (r *Request) getIdempotencyKey() string { return cmp.Or(r.Header.Get(keyHeader), r.Key) }
