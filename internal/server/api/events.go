package api

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/base/quota"
	"datastash/internal/connector/httpclient"
	"datastash/internal/server/ingest"
	"datastash/internal/storage"
	"datastash/plugin"
)

const (
	// maxEventBytes bounds the bodies that are in memory at once.
	maxEventBytes = 2 * plugin.MaxRecord
	// maxReportedRejections is how many refused rows a reply lists.
	maxReportedRejections = 100
)

var errEventsTooLarge = fmt.Errorf("the body is larger than %d MB; send fewer rows in a request", plugin.MaxRecord>>20)

// eventsAPI answers a request once its rows are committed.
type eventsAPI struct {
	store  *ingest.Store
	log    *log.Logger
	memory quota.Quota
}

func (a *eventsAPI) route(mux *http.ServeMux) {
	into := func(w http.ResponseWriter, r *http.Request) { a.accept(w, r, ingest.Into(r.PathValue("table"))) }
	mux.HandleFunc("POST /events/{table}", into)
	mux.HandleFunc("POST /{stage}/events/{table}", into)
	explain := func(pattern string, status int, reason string) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) { sendError(w, status, reason) })
	}
	const noTable = "the path needs a table's name, as in /events/sales"
	const insertsOnly = "this hub takes only nqm configs that insert without credentials; for others, give the database with datastash import CONFIG --to"
	explain("POST /events", http.StatusBadRequest, noTable)
	explain("POST /events/{$}", http.StatusBadRequest, noTable)
	explain("POST /command/dataset/data/{verb}", http.StatusNotFound, insertsOnly)
	explain("POST /token", http.StatusNotFound, insertsOnly)
	for verb, many := range map[string]bool{"create": false, "createMany": true} {
		mux.HandleFunc("POST /command/dataset/data/"+verb, func(w http.ResponseWriter, r *http.Request) { a.accept(w, r, ingest.Command(many)) })
	}
}

func (a *eventsAPI) accept(w http.ResponseWriter, r *http.Request, read ingest.Reader) {
	memory := a.memory.Share()
	defer memory.Release()
	document, err := a.receive(r, memory)
	if err != nil {
		memory.Release()
		sendBodyError(w, r, err)
		return
	}
	receipt, err := a.store.Append(read, document, r.Header.Get("Idempotency-Key"))
	if err != nil {
		a.sendRejection(w, err)
		return
	}
	sendJSON(w, http.StatusOK, receipt)
}

// receive reads a body, and decompresses it by its Content-Encoding.
func (a *eventsAPI) receive(r *http.Request, memory *quota.Share) ([]byte, error) {
	if r.ContentLength > plugin.MaxRecord {
		return nil, tooLarge{errEventsTooLarge}
	}
	var body io.Reader = r.Body
	switch encoding := strings.ToLower(r.Header.Get("Content-Encoding")); encoding {
	case "", "identity":
	case "gzip", "x-gzip", "zstd":
		decompressed, err := storage.FromReader(r.Context(), "the body", body)
		if err != nil {
			return nil, err
		}
		defer decompressed.Close()
		body = decompressed
	default:
		return nil, fmt.Errorf("the Content-Encoding %q is not supported; use gzip, zstd or none", encoding)
	}
	return io.ReadAll(memory.Reader(&limitedReader{body, plugin.MaxRecord, tooLarge{errEventsTooLarge}}))
}

// rejectedRow counts from 1.
type rejectedRow struct {
	Row    int    `json:"row"`
	Reason string `json:"reason"`
}

func (a *eventsAPI) sendRejection(w http.ResponseWriter, err error) {
	if rejected, ok := errors.AsType[ingest.Refused](err); ok {
		var rows []rejectedRow
		for _, r := range rejected[:min(len(rejected), maxReportedRejections)] {
			rows = append(rows, rejectedRow{r.Row + 1, r.Reason})
		}
		sendJSON(w, http.StatusUnprocessableEntity, struct {
			errorBody
			Refused []rejectedRow `json:"refused"`
		}{errorBody{err.Error()}, rows})
		return
	}
	if errors.Is(err, ingest.ErrKeyUsed) {
		sendJSON(w, http.StatusUnprocessableEntity, struct {
			errorBody
			httpclient.KeyUsed
		}{errorBody{err.Error()}, httpclient.KeyUsed{Used: true}})
		return
	}
	if _, ok := errors.AsType[ingest.Invalid](err); ok {
		sendError(w, http.StatusBadRequest, err.Error())
		return
	}
	reason := diag.Redact(err.Error())
	a.log.Printf("cannot store events: %s", reason)
	if ingest.Passing(err) {
		sendUnavailable(w, reason)
	} else {
		sendError(w, http.StatusInternalServerError, reason)
	}
}
