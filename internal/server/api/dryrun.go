package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime/multipart"
	"net/http"
	"os"
	"runtime"
	"strings"
	"time"

	"datastash/internal/base/diag"
	"datastash/internal/base/quota"
	"datastash/internal/command/validate"
	"datastash/internal/storage"
)

const (
	dryrunPath = "/dryrun"
	pollPath   = "/dryrun/poll_async/"

	// maxPending bounds the uploads that are arriving, waiting or being checked.
	maxPending = 1024
	// maxFormBytes bounds what a request holds besides its file.
	maxFormBytes = 1 << 20
	// maxRepeats bounds the size of a result.
	maxRepeats = 1000
	// pollWait is how long a poll waits for a result, so that most need no second one.
	pollWait = time.Second
)

var errNoFile = errors.New(`no file was supplied; send it as the multipart field "file"`)

// dryrun is the validation API. An upload waits in a temporary file for its
// turn, so that a slow client never holds up a check.
type dryrun struct {
	Config
	ctx     context.Context
	results *results
	running chan struct{}
	pending quota.Quota
	disk    quota.Quota
}

func newDryrun(ctx context.Context, c Config) *dryrun {
	return &dryrun{
		Config: c, ctx: ctx, results: newResults(c.ResultTTL),
		running: make(chan struct{}, min(max(runtime.GOMAXPROCS(0), 2), 4)),
		pending: quota.Quota{Limit: maxPending},
		disk:    quota.Quota{Limit: 4 * min(max(c.MaxUpload, 1<<30), 1<<60)},
	}
}

// upload is a file that has been received.
type upload struct {
	name    string
	data    *storage.Spooled
	options validate.Options
	// begun is set once the file is being read.
	begun      bool
	slot, disk *quota.Share
}

func (d *dryrun) accept(w http.ResponseWriter, r *http.Request) {
	u := &upload{slot: d.pending.Share(), disk: d.disk.Share()}
	err := u.slot.Take(1)
	if err == nil {
		err = d.receive(r, u)
	}
	if err == nil {
		result := d.results.begin()
		go d.check(u, result)
		d.redirect(w, r, result)
		return
	}
	u.discard()
	// A client that waits for leave to send is better refused at once.
	if r.Header.Get("Expect") == "" || u.begun {
		drain(r.Body)
	}
	if errors.Is(err, errNoFile) {
		sendError(w, http.StatusNotFound, err.Error())
	} else {
		sendError(w, http.StatusBadRequest, d.explain(err))
	}
}

// explain says why an upload failed, without the server's own paths and addresses.
func (d *dryrun) explain(err error) string {
	if _, ok := errors.AsType[*fs.PathError](err); ok {
		d.Log.Printf("cannot store an upload: %v", err)
		return "the server cannot store the upload"
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "the upload was too slow"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "the upload was cut off, or is not a multipart form"
	}
	return err.Error()
}

func (d *dryrun) tooLarge() error {
	return fmt.Errorf("the file is larger than this server's limit of %d bytes (--max-upload)", d.MaxUpload)
}

// receive reads the form to its end, since only that shows the file to be whole.
func (d *dryrun) receive(r *http.Request, u *upload) error {
	if r.ContentLength > d.MaxUpload+maxFormBytes {
		return d.tooLarge()
	}
	limited := r.WithContext(r.Context())
	limited.Body = io.NopCloser(&limitedReader{r.Body, d.MaxUpload + maxFormBytes, d.tooLarge()})
	form, err := limited.MultipartReader()
	if errors.Is(err, http.ErrNotMultipart) || r.ContentLength == 0 {
		return errNoFile
	}
	for err == nil {
		var part *multipart.Part
		if part, err = form.NextPart(); err == nil {
			err = d.receivePart(part, u)
		}
	}
	switch {
	case err != io.EOF:
		return err
	case u.data == nil || u.data.Size == 0 && u.name == "": // as a browser sends when none is chosen
		return errNoFile
	}
	if isWorkbook(u.options) { // its text could be of any size, and would be stored
		return errors.New("this server reads no workbook; datastash validate --server converts a --sheet before it uploads")
	}
	u.options.Repeats, u.options.OnlyCSV = min(u.options.Repeats, maxRepeats), true
	u.options.MaxKeyFileSize = d.MaxUpload
	return u.options.Check()
}

func isWorkbook(o validate.Options) bool { return o.Sheet != "" || o.Format == "xlsx" }

func (d *dryrun) receivePart(part *multipart.Part, u *upload) (err error) {
	switch part.FormName() {
	case "file":
		if u.data != nil {
			return errors.New("the form has two files; send one in each request")
		}
		u.name = strings.ToValidUTF8(part.FileName()[:min(len(part.FileName()), 255)], "")
		u.begun = true
		u.data, err = storage.Spool(u.disk.Reader(&limitedReader{part, d.MaxUpload, d.tooLarge()}))
	case "options":
		decoder := json.NewDecoder(io.LimitReader(part, maxFormBytes))
		decoder.DisallowUnknownFields()
		if err = decoder.Decode(&u.options); err != nil {
			err = fmt.Errorf("the options cannot be read: %v", err)
		}
	}
	return err
}

func (u *upload) discard() {
	if u.data != nil {
		u.data.Close()
	}
	u.disk.Release()
	u.slot.Release()
}

// check validates an upload in its turn, and deletes it before the result shows.
func (d *dryrun) check(u *upload, result *result) {
	d.running <- struct{}{}
	defer func() { <-d.running }()
	name := cmp.Or(u.name, "upload")
	var report *validate.Report
	err := diag.CatchPanic(func() (err error) {
		report, err = d.validate(name, u)
		return err
	})
	if _, panicked := errors.AsType[*diag.PanicError](err); panicked {
		err = errors.New("the file was not checked, because of a fault in the server") // this client has no token
	}
	if err != nil {
		report = validate.Failed(name, err)
	}
	u.discard()
	status := http.StatusOK
	if !report.Valid {
		status = http.StatusBadGateway
	}
	d.results.finish(result, status, report.JSON())
}

func (d *dryrun) validate(name string, u *upload) (*validate.Report, error) {
	u.options.Reopen = func() (io.ReadCloser, error) {
		decompressed, err := storage.FromReader(d.ctx, name, u.data.Reader())
		if err != nil {
			return nil, err
		}
		return struct {
			io.Reader
			io.Closer
		}{&limitedReader{decompressed, d.MaxUpload, fmt.Errorf("unpacked, %w", d.tooLarge())}, decompressed}, nil
	}
	content, err := u.options.Reopen()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return validate.Check(d.ctx, name, content, u.options)
}

func (d *dryrun) poll(w http.ResponseWriter, r *http.Request) {
	result, ok := d.results.find(r.PathValue("id"))
	if !ok {
		sendError(w, http.StatusNotFound, "the id is unknown or has expired; send the file again")
		return
	}
	select {
	case <-result.done:
		if d.ctx.Err() != nil {
			// A check that the shutdown cut short says nothing about its file.
			sendError(w, http.StatusNotFound, "the server is stopping; send the file again")
			return
		}
		sendBody(w, result.status, result.body)
	case <-time.After(pollWait):
		d.redirect(w, r, result)
	case <-r.Context().Done():
		d.redirect(w, r, result)
	}
}

// redirect points at a result. Clients search the whole reply for a URL, so it
// must hold no other.
func (d *dryrun) redirect(w http.ResponseWriter, r *http.Request, result *result) {
	w.Header().Set("Location", d.link(r, pollPath+result.id))
	sendBody(w, http.StatusFound, []byte("{}"))
}
