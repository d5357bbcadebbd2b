package ingest

import "sync"

const (
	// maxPartsAhead bounds the memory of the files that wait for their batch, when each has rows for thousands of outputs.
	maxPartsAhead = 1 << 13
	maxFilesAhead = 1 << 10
)

// workAhead has some workers work on files, and hands those on in order, at most window ahead.
// The workers last, since growing a new stack costs as much as reading a small file.
func workAhead(in <-chan chan *File, workers, window int, work func(*File)) <-chan chan *File {
	out, tasks := make(chan chan *File, window-1), make(chan func())
	for range workers {
		go func() {
			for task := range tasks {
				task()
			}
		}()
	}
	go func() {
		defer close(out)
		defer close(tasks)
		for ready := range in {
			file := <-ready
			done := make(chan *File, 1)
			out <- done
			tasks <- func() {
				work(file)
				done <- file
			}
		}
	}()
	return out
}

// room bounds the files that are converted before their batch takes them. Mostly those are just enough to fill the cores.
// But a batch lends them its memory once its rows are staged, so that converting goes on while the commit waits for the disk.
type room struct {
	threads int
	maxLent int64
	changed *sync.Cond

	// Of the files that are in it, those that are converting are taken to have as many parts as the last one had.
	files, converting int
	parts, lastParts  int
	bytes, lent       int64
	// partsInUse are those of the file that has just left, until its batch wants another or is staged.
	partsInUse int
}

func newRoom(threads int, maxLent int64) *room {
	return &room{threads: threads, maxLent: maxLent, changed: sync.NewCond(new(sync.Mutex)), lastParts: maxPartsAhead / 2}
}

func (r *room) isFull() bool {
	hasEnough := r.files >= r.threads && r.bytes >= r.lent
	parts := r.partsInUse + r.parts + r.converting*r.lastParts
	return hasEnough || r.converting >= r.threads || parts >= maxPartsAhead
}

// admit hands files on in order. Each must be converted, and then leave.
func (r *room) admit(in <-chan chan *File) <-chan chan *File {
	out := make(chan chan *File)
	go func() {
		defer close(out)
		for ready := range in {
			r.change(func() {
				for r.isFull() {
					r.changed.Wait()
				}
				r.files++
				r.converting++
			})
			out <- ready
		}
	}()
	return out
}

func (r *room) converted(file *File) {
	r.change(func() {
		r.converting--
		r.lastParts = len(file.Parts)
		r.parts += len(file.Parts)
		r.bytes += file.weight()
	})
}

func (r *room) leave(file *File) {
	r.change(func() {
		r.files--
		r.parts -= len(file.Parts)
		r.partsInUse = len(file.Parts)
		r.bytes -= file.weight()
	})
}

// lend follows each leave, if only with nothing.
func (r *room) lend(bytes int64) {
	r.change(func() { r.lent, r.partsInUse = min(bytes, r.maxLent), 0 })
}

func (r *room) change(do func()) {
	r.changed.L.Lock()
	defer r.changed.L.Unlock()
	do()
	r.changed.Signal()
}
