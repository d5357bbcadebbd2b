package compress

import (
	"bytes"
	"io"
	"runtime"
	"sync"

	"github.com/klauspost/compress/flate"
)

const (
	deflateLevel = 3 // on rows, as small as level 5 in two thirds of its time, and within 10% of zlib's default size
	chunkSize    = 128 << 10
	// finalBlock is the empty deflate block that ends a stream after a sync flush.
	finalBlock = "\x03\x00"
)

// compressors holds one for each core, made at first use. Sharing them bounds memory
// however many files are open.
var compressors = sync.OnceValue(func() chan *flate.Writer {
	idle := make(chan *flate.Writer, runtime.GOMAXPROCS(0))
	for range cap(idle) {
		idle <- nil
	}
	return idle
})

var plainChunks, packedChunks = newBufferPool(chunkSize), newBufferPool(0)

func newBufferPool(size int) *sync.Pool {
	return &sync.Pool{New: func() any { return bytes.NewBuffer(make([]byte, 0, size)) }}
}

func recycle(pool *sync.Pool, buffer *bytes.Buffer) {
	buffer.Reset()
	pool.Put(buffer)
}

// deflater compresses chunks in parallel. Each ends in a sync flush, which ends on a
// whole byte, so that they join into one stream.
type deflater struct {
	out     io.Writer
	filling *bytes.Buffer
	pending []chan *bytes.Buffer // compressed chunks, in order
	written int64
}

func (d *deflater) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		if d.filling == nil {
			d.filling = plainChunks.Get().(*bytes.Buffer)
		}
		n, _ := d.filling.Write(rest[:min(len(rest), chunkSize-d.filling.Len())])
		rest = rest[n:]
		if d.filling.Len() == chunkSize {
			compress := d.takeChunk()
			go compress()
			if err := d.writePending(cap(compressors())); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// takeChunk waits for a compressor, and gives the work of compressing what has been written.
func (d *deflater) takeChunk() (compress func()) {
	plain, done := d.filling, make(chan *bytes.Buffer, 1)
	d.filling, d.pending = nil, append(d.pending, done)
	compressor := <-compressors()
	return func() {
		// None of these calls can fail: the level is valid and the output is memory.
		packed := packedChunks.Get().(*bytes.Buffer)
		if compressor == nil {
			compressor, _ = flate.NewWriter(packed, deflateLevel)
		}
		compressor.Reset(packed)
		_, _ = compressor.Write(plain.Bytes())
		_ = compressor.Flush()
		recycle(plainChunks, plain)
		compressors() <- compressor
		done <- packed
	}
}

// writePending writes the chunks that are ready, and waits until at most keep are left.
func (d *deflater) writePending(keep int) error {
	for len(d.pending) > keep || len(d.pending) > 0 && len(d.pending[0]) > 0 {
		packed := <-d.pending[0]
		d.pending = d.pending[1:]
		n, err := d.out.Write(packed.Bytes())
		recycle(packedChunks, packed)
		d.written += int64(n)
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *deflater) Close() error {
	if d.filling != nil {
		compress := d.takeChunk()
		compress()
	}
	if err := d.writePending(0); err != nil {
		return err
	}
	_, err := io.WriteString(d.out, finalBlock)
	return err
}
