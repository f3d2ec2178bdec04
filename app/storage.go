package app

import (
	"datastash/internal/connector/httpclient"
	"datastash/internal/storage"
	"datastash/internal/storage/httpfs"
	"datastash/internal/storage/s3fs"
	"datastash/internal/storage/sftpfs"
)

// init registers the URL schemes of sources and destination files.
func init() {
	web := httpfs.FS{Client: httpclient.NewDownloadClient()}
	storage.Register("http", web)
	storage.Register("https", web)
	storage.Register("s3", s3fs.New(s3fs.ClientOptions{}, httpclient.NewObjectTransport()))
	storage.Register("sftp", sftpfs.New())
}
