package api

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"

	"datastash/internal/base/quota"
)

// sendBody sends a JSON body.
func sendBody(w http.ResponseWriter, status int, body []byte) {
	h := w.Header()
	h.Set("Content-Type", "application/json")
	h.Set("Content-Length", strconv.Itoa(len(body)))
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	w.Write(body) // a client that has gone needs no answer
}

// sendJSON replies with a value as JSON.
func sendJSON(w http.ResponseWriter, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		sendError(w, http.StatusInternalServerError, err.Error())
		return
	}
	sendBody(w, status, append(body, '\n'))
}

// errorBody is the body of a reply that refuses a request.
type errorBody struct {
	Error string `json:"error"`
}

func sendError(w http.ResponseWriter, status int, reason string) {
	sendJSON(w, status, errorBody{reason})
}

// sendUnavailable asks the client to try again.
func sendUnavailable(w http.ResponseWriter, reason string) {
	w.Header().Set("Retry-After", "1")
	sendError(w, http.StatusServiceUnavailable, reason)
}

// tooLarge is the error of a body that is over its limit.
type tooLarge struct{ error }

// sendBodyError answers a request whose body could not be read.
func sendBodyError(w http.ResponseWriter, r *http.Request, err error) {
	drain(r.Body)
	_, large := errors.AsType[tooLarge](err)
	switch {
	case large:
		sendError(w, http.StatusRequestEntityTooLarge, err.Error())
	case errors.Is(err, quota.ErrBusy):
		sendUnavailable(w, quota.ErrBusy.Error())
	case errors.Is(err, os.ErrDeadlineExceeded):
		sendError(w, http.StatusRequestTimeout, "the body arrived too slowly")
	case errors.Is(err, io.ErrUnexpectedEOF):
		sendError(w, http.StatusBadRequest, "the body was cut off")
	default:
		sendError(w, http.StatusBadRequest, err.Error())
	}
}
