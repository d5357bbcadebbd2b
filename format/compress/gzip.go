package compress

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// Gzip writes files of one gzip member, and appends to its own without recompressing them.
//
// Such a file ends in a tail: an empty final block, the CRC and the size. To append is to copy
// up to the tail and go on. Any deflate stream may end in those bytes by chance, so the header
// has an extra field, "RO", that holds the offset of the tail.
func Gzip() Compression { return gzipCompression{} }

const (
	// gzipHeader has no time, name or system, and 12 extra bytes of which the offset fills the last 8.
	gzipHeader = "\x1f\x8b\x08\x04\x00\x00\x00\x00\x00\xff\x0c\x00RO\x08\x00"
	headerSize = int64(len(gzipHeader) + 8)
	tailSize   = int64(len(finalBlock) + 8)
)

type gzipCompression struct{}

func (gzipCompression) Extension() string { return ".gz" }

type gzipReader struct {
	gzip.Reader
	buffer *bufio.Reader
}

var gzipReaders = sync.Pool{New: func() any { return &gzipReader{buffer: bufio.NewReaderSize(nil, 32<<10)} }}

func (gzipCompression) NewReader(file *io.SectionReader) (io.ReadCloser, error) {
	if file.Size() == 0 {
		return nil, errEmpty
	}
	r := gzipReaders.Get().(*gzipReader)
	r.buffer.Reset(file)
	if err := r.Reset(r.buffer); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *gzipReader) Close() error {
	r.buffer.Reset(nil)
	gzipReaders.Put(r)
	return nil
}

func (gzipCompression) NewWriter(file File, _ string) (io.WriteCloser, error) {
	w := newGzipWriter(file, headerSize)
	w.unwritten.WriteString(gzipHeader + "\x00\x00\x00\x00\x00\x00\x00\x00")
	return w, nil
}

func (gzipCompression) Append(file File, old *io.SectionReader) (io.WriteCloser, error) {
	var header [headerSize]byte
	var tail [tailSize]byte
	tailOffset := old.Size() - tailSize
	if tailOffset < headerSize {
		return nil, nil
	}
	if err := readAt(old, header[:], 0); err != nil {
		return nil, err
	}
	if err := readAt(old, tail[:], tailOffset); err != nil {
		return nil, err
	}
	if string(header[:len(gzipHeader)]) != gzipHeader || string(tail[:len(finalBlock)]) != finalBlock ||
		binary.LittleEndian.Uint64(header[len(gzipHeader):]) != uint64(tailOffset) {
		return nil, nil
	}
	w := newGzipWriter(file, tailOffset)
	w.crc, w.size = binary.LittleEndian.Uint32(tail[2:]), binary.LittleEndian.Uint32(tail[6:])
	return w, copyStart(file, old, tailOffset)
}

type gzipWriter struct {
	file File
	body deflater
	// unwritten takes what the deflater gives. A small file is whole in it at the end, and so takes one write.
	unwritten *bytes.Buffer
	crc, size uint32
}

func newGzipWriter(file File, offset int64) *gzipWriter {
	unwritten := packedChunks.Get().(*bytes.Buffer)
	return &gzipWriter{file: file, unwritten: unwritten, body: deflater{out: unwritten, written: offset}}
}

func (w *gzipWriter) Write(p []byte) (int, error) {
	w.crc = crc32.Update(w.crc, crc32.IEEETable, p)
	w.size += uint32(len(p))
	n, err := w.body.Write(p)
	if err == nil && w.unwritten.Len() > int(headerSize) {
		_, err = w.unwritten.WriteTo(w.file)
	}
	return n, err
}

func (w *gzipWriter) Close() error {
	defer recycle(packedChunks, w.unwritten)
	if err := w.body.Close(); err != nil {
		return err
	}
	tailOffset := binary.LittleEndian.AppendUint64(nil, uint64(w.body.written))
	rest := binary.LittleEndian.AppendUint32(w.unwritten.Bytes(), w.crc)
	rest = binary.LittleEndian.AppendUint32(rest, w.size)
	hasHeader := int64(len(rest)) == w.body.written+tailSize
	if hasHeader {
		copy(rest[len(gzipHeader):], tailOffset)
	}
	if _, err := w.file.Write(rest); err != nil || hasHeader {
		return err
	}
	_, err := w.file.WriteAt(tailOffset, int64(len(gzipHeader)))
	return err
}
