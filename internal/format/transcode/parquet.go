package transcode

import (
	"io"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/parquetfile"
)

// parquetReader copies each file first, since Parquet is read from its end.
type parquetReader struct {
	file    *spool
	records *parquetfile.Records
	data    []byte
}

func (r *parquetReader) Open(file io.Reader, wrapping string) (err error) {
	if err := r.file.fill(file, wrapping); err != nil {
		return err
	}
	r.records, err = parquetfile.OpenRecords(r.file)
	return r.file.blame(err)
}

func (r *parquetReader) Next() (Block, error) {
	records, data, err := r.records.Next(r.data[:0])
	r.data = data
	return Block{Schema: r.records.Schema, Records: records, Data: data}, r.file.blame(err)
}

func (r *parquetReader) Close() {
	r.file.Reset()
	r.file.failure, r.records = nil, nil
}
