// Package transcode gives the records of any source file as Avro bytes with a schema,
// so that all files take the one fast path from there. It also reads outputs back into that form,
// and copies a source file without some records. It touches only the streams that it is given, and scratch files.
package transcode

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// ErrScratch marks a failure of a temporary file. It says nothing about the source file.
var ErrScratch = errors.New("the file could not be kept for reading")

// Block is neighbouring records of one schema.
type Block struct {
	// Schema is the text of an Avro schema. It may differ from one block to the next.
	Schema  string
	Records int
	Data    []byte
	// ends are those of the records, if they were made one by one and so are known to be whole.
	ends []int
}

// Each yields the records, given their parsed schema. It ends with the first fault.
func (b Block) Each(schema *avro.Type) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var d avro.Decoder
		d.Reset(b.Data)
		for i := range b.Records {
			d.StartRecord()
			if b.ends != nil {
				d.Fixed(b.ends[i] - len(b.Data) + len(d.Rest()))
			} else {
				d.Skip(schema)
			}
			if !yield(d.Passed(), d.Err()) || d.Err() != nil {
				return
			}
		}
	}
}

// Reader reads files of one kind, one after another, reusing its buffers. It is for one goroutine.
//
// Every error but io.EOF and [ErrScratch] says where the file is damaged. A Reader cannot
// tell that from a failure of the io.Reader that it was given: the caller watches that.
type Reader interface {
	// Open starts on a file. Wrapping is the extension of a compression around it, as for [avro.Unwrap].
	Open(file io.Reader, wrapping string) error
	// Next gives a block, whose Data is valid until the next call, or io.EOF.
	// After an error the caller may go on: the records that can still be found follow.
	Next() (Block, error)
	// Close frees what the file took. It is due after every Open, also one that failed.
	Close()
}

// New makes a reader for "avro", "json" or "parquet". Large files may be copied to tempDir; blank is the system's.
func New(format, tempDir string) Reader {
	switch format {
	case "json":
		return &jsonReader{encoder: jsonEncoder{unwrapping: new(Unwrapping)}}
	case "parquet":
		return &parquetReader{file: newSpool(tempDir)}
	}
	return new(avroReader)
}

// Unwrapping is what a Reader takes off the records of a file.
type Unwrapping struct {
	// Off keeps quotes around JSON and Confluent's record around a key, and pairs any values with their keys.
	// Rows that were written so are found again.
	Off bool
	// Done is set once something was taken off, and OwnKeys if the values had keys of their own.
	Done, OwnKeys bool
}

// Unwrap has a reader of [New] or [WithKeys] follow and note an unwrapping, from its next file on.
func Unwrap(reader Reader, how *Unwrapping) {
	switch r := reader.(type) {
	case *jsonReader:
		r.encoder.unwrapping = how
	case *pairReader:
		r.unwrapping = how
		Unwrap(r.keys.reader, how)
		Unwrap(r.values.reader, how)
	}
}

type avroReader struct {
	container avro.Container
	schema    string
	blocks    int
}

func (r *avroReader) Open(file io.Reader, wrapping string) (err error) {
	r.blocks = 0
	r.schema, err = r.container.Open(file, wrapping)
	return err
}

// Next starts with a block of no records, so that even the schema of an empty file is looked at.
func (r *avroReader) Next() (Block, error) {
	r.blocks++
	if r.blocks == 1 {
		return Block{Schema: r.schema}, nil
	}
	records, data, err := r.container.Next()
	if err != nil && err != io.EOF {
		err = fmt.Errorf("block %d: %w", r.blocks-1, err)
	}
	return Block{Schema: r.schema, Records: records, Data: data}, err
}

func (*avroReader) Close() {}

// decompressed keeps an early end of the file from passing for the end of its records.
func decompressed(file io.Reader, wrapping string) (io.Reader, error) {
	content, err := avro.Unwrap(file, wrapping)
	if err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", wrapping, err)
	}
	return content, nil
}
