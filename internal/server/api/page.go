package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"path"
	"strings"

	"datastash/internal/base/diag"
	"datastash/internal/server/cluster"
	"datastash/internal/server/hub"
	"datastash/internal/server/webui"
)

// maxChoicesBytes is enough for a change to each column of the widest table.
const maxChoicesBytes = 4 << 20

// pageAPI is what the page's scripts call.
type pageAPI struct{ Config }

func (a pageAPI) route(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", webui.Index)
	mux.Handle("GET /api/hub", answer(a.about))
	mux.HandleFunc("POST /api/uploads", a.receive)
	mux.Handle("POST /api/fetches", answer(a.fetch))
	mux.Handle("GET /api/fetches/{id}", answer(func(r *http.Request) (hub.Transfer, error) { return a.Hub.GetTransfer(r.PathValue("id")), nil }))
	mux.Handle("POST /api/uploads/{id}/open", answer(a.open))
	mux.Handle("POST /api/uploads/{id}/preview", answer(a.preview))
	mux.HandleFunc("GET /api/uploads/{id}/rejects", a.previewRejects)
	mux.Handle("POST /api/uploads/{id}/import", answer(a.start))
	mux.Handle("GET /api/jobs", answer(func(r *http.Request) ([]hub.Job, error) { return a.Hub.Jobs(r.Context()) }))
	mux.Handle("GET /api/jobs/{id}", answer(a.job))
	mux.Handle("POST /api/jobs/{id}/cancel", answer(a.cancel))
	mux.Handle("GET /api/jobs/{id}/rows", answer(a.latest))
	mux.Handle("GET /api/jobs/{id}/problems", answer(a.listProblems))
	mux.Handle("POST /api/jobs/{id}/check", answer(withEdits(a, a.Hub.CheckEdits)))
	mux.Handle("POST /api/jobs/{id}/fix", answer(withEdits(a, a.Hub.LoadEdits)))
	mux.HandleFunc("GET /api/jobs/{id}/rejects", a.jobRejects)
}

// answer makes a handler that sends the result of f as JSON.
func answer[T any](f func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result T
		err := diag.CatchPanic(func() (err error) {
			result, err = f(r)
			return err
		})
		if err != nil {
			sendPageError(w, err)
		} else {
			sendJSON(w, http.StatusOK, result)
		}
	}
}

func sendPageError(w http.ResponseWriter, err error) {
	status := http.StatusBadRequest
	if _, large := errors.AsType[hub.TooLarge](err); large {
		status = http.StatusRequestEntityTooLarge
	} else if errors.Is(err, hub.ErrNoUpload) || errors.Is(err, cluster.ErrUnknownJob) {
		status = http.StatusNotFound
	} else if _, panicked := errors.AsType[*diag.PanicError](err); panicked {
		status = http.StatusInternalServerError
	} else if errors.Is(err, hub.ErrDatabaseDown) {
		status = http.StatusServiceUnavailable
	}
	notice := hub.DescribeError(err)
	sendJSON(w, status, struct {
		Error string    `json:"error"`
		Fixes []hub.Fix `json:"fixes,omitempty"`
	}{notice.Text, notice.Fixes})
}

func decode[T any](r *http.Request) (value T, err error) {
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxChoicesBytes))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&value); err == nil {
		// Only a body that was read to its end lets the server see the client leave.
		_, err = io.Copy(io.Discard, io.LimitReader(r.Body, maxChoicesBytes))
	}
	return value, err
}

type about struct {
	Database  string `json:"database"`
	MaxUpload int64  `json:"max_upload"`
	Paths     bool   `json:"paths"`
	Token     bool   `json:"token"`
}

func (a pageAPI) about(*http.Request) (about, error) {
	return about{a.Hub.DatabaseName(), a.MaxUpload, len(a.Hub.Roots) > 0, a.Token != ""}, nil
}

func (a pageAPI) receive(w http.ResponseWriter, r *http.Request) {
	limit := hub.TooLarge{Limit: a.MaxUpload}
	upload, err := a.Hub.Receive(r.Context(), r.URL.Query().Get("name"), &limitedReader{r.Body, a.MaxUpload, limit})
	switch {
	case err == nil:
		sendJSON(w, http.StatusOK, upload)
	case errors.Is(err, limit):
		sendBodyError(w, r, tooLarge{limit})
	default:
		sendBodyError(w, r, err)
	}
}

func (a pageAPI) fetch(r *http.Request) (*hub.Upload, error) {
	request, err := decode[struct{ URL, ID string }](r)
	if err != nil {
		return nil, err
	}
	return a.Hub.Fetch(r.Context(), request.URL, request.ID)
}

func (a pageAPI) open(r *http.Request) (*hub.Opening, error) {
	request, err := decode[struct{ Part string }](r)
	if err != nil {
		return nil, err
	}
	return a.Hub.Open(r.Context(), r.PathValue("id"), request.Part)
}

func (a pageAPI) preview(r *http.Request) (*hub.Preview, error) {
	choices, err := decode[hub.ImportOptions](r)
	if err != nil {
		return nil, err
	}
	return a.Hub.Preview(r.Context(), r.PathValue("id"), choices)
}

func (a pageAPI) start(r *http.Request) (hub.Job, error) {
	choices, err := decode[hub.ImportOptions](r)
	if err != nil {
		return hub.Job{}, err
	}
	return a.Hub.Start(r.Context(), r.PathValue("id"), choices)
}

func (a pageAPI) job(r *http.Request) (hub.Job, error) {
	return a.Hub.Job(r.Context(), r.PathValue("id"))
}

func (a pageAPI) cancel(r *http.Request) (hub.Job, error) {
	job, err := a.job(r)
	if err == nil {
		err = a.Hub.Cancel(r.Context(), job)
	}
	if err != nil {
		return job, err
	}
	return a.job(r)
}

func (a pageAPI) latest(r *http.Request) (hub.Rows, error) {
	job, err := a.job(r)
	if err != nil {
		return hub.Rows{}, err
	}
	return a.Hub.Latest(r.Context(), job)
}

func (a pageAPI) listProblems(r *http.Request) (*hub.Problems, error) {
	job, err := a.job(r)
	if err != nil {
		return nil, err
	}
	return a.Hub.ListProblems(r.Context(), job)
}

// withEdits passes the job of a request, and the edits in its body, to use.
func withEdits[T any](a pageAPI, use func(context.Context, hub.Job, []hub.Edit) (T, error)) func(*http.Request) (T, error) {
	return func(r *http.Request) (result T, err error) {
		edits, errEdits := decode[[]hub.Edit](r)
		job, err := a.job(r)
		if err = cmp.Or(errEdits, err); err != nil {
			return result, err
		}
		return use(r.Context(), job, edits)
	}
}

func (a pageAPI) previewRejects(w http.ResponseWriter, r *http.Request) {
	rejects, err := a.Hub.GetPreviewRejects(r.Context(), r.PathValue("id"))
	if err != nil {
		sendPageError(w, err)
		return
	}
	a.sendRejects(w, r, rejects)
}

func (a pageAPI) jobRejects(w http.ResponseWriter, r *http.Request) {
	job, err := a.job(r)
	if err != nil {
		sendPageError(w, err)
		return
	}
	a.sendRejects(w, r, a.Hub.GetJobRejects(r.Context(), job))
}

// sendRejects sends JSON Lines, or with ?format=csv a table. It breaks the connection
// after an error, so that a part is never taken for the whole.
func (a pageAPI) sendRejects(w http.ResponseWriter, r *http.Request, rejects *hub.Rejects) {
	extension, contentType, write := ".jsonl", "application/jsonl", rejects.WriteJSONLines
	if r.URL.Query().Get("format") == "csv" {
		extension, contentType, write = ".csv", "text/csv; charset=utf-8", rejects.WriteCSV
	}
	name := strings.TrimSuffix(rejects.File, path.Ext(rejects.File)) + ".rejects" + extension
	h := w.Header()
	h.Set("Content-Type", contentType)
	h.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	if err := write(w); err != nil {
		a.Log.Printf("cannot send the rejects of %q: %s", rejects.File, diag.Redact(err.Error()))
		panic(http.ErrAbortHandler)
	}
}
