/* Strided copies and fills.
 *
 * After finishing, a copy has at least two axes. The innermost two form a plane, which is the unit of
 * work. */
#include "kernels/copy.h"

#include <assert.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/inline.h"
#include "kernels/loops.h"

enum { TILE_BYTES = 16, BAND_COLS = 128, SHORT_GAP_BYTES = 256, BYTES_WORTH_A_THREAD = 1 << 16 };
enum { CACHE_WAYS = 8, CACHE_WAY_BYTES = 4096, STEPS_WORTH_VECTORS = 16 };

void rq_copy_add_axis(rq_copy *copy, size_t extent, ptrdiff_t from, ptrdiff_t to) {
  copy->empty |= extent == 0;
  if (extent <= 1) return;
  const rq_copy_axis axis = {extent, from * (ptrdiff_t)copy->element, to * (ptrdiff_t)copy->element};
  rq_copy_axis *outer = copy->rank ? &copy->axes[copy->rank - 1] : NULL;
  if (outer && outer->from == axis.from * (ptrdiff_t)extent && outer->to == axis.to * (ptrdiff_t)extent)
    *outer = (rq_copy_axis){outer->extent * extent, axis.from, axis.to};
  else
    copy->axes[copy->rank++] = axis;
}

static bool is_dense(ptrdiff_t stride, const rq_copy *copy) { return stride == (ptrdiff_t)copy->element; }

void rq_copy_finish(rq_copy *copy) {
  rq_copy_axis *axes = copy->axes;
  if (copy->rank && is_dense(axes[copy->rank - 1].from, copy) && is_dense(axes[copy->rank - 1].to, copy))
    copy->element *= axes[--copy->rank].extent;
  for (; copy->rank < 2; copy->rank++) {
    axes[1] = axes[0];
    axes[0] = (rq_copy_axis){.extent = 1};
  }
  /* In a transposition, let the plane hold both the axis that is read densely and the one written densely. */
  for (int i = 0; i < copy->rank - 2; i++) {
    if (!is_dense(axes[i].from, copy) || !is_dense(axes[copy->rank - 1].to, copy)) continue;
    const rq_copy_axis dense = axes[i];
    axes[i] = axes[copy->rank - 2];
    axes[copy->rank - 2] = dense;
  }
}

/* Copies each element as two overlapping pieces of a constant size, which spares a call to memcpy. */
RQ_INLINE void copy_pieces(size_t piece, size_t element, rq_copy_axis rows, rq_copy_axis cols,
                           const char *from, char *to) {
  for (ptrdiff_t row = 0; row < (ptrdiff_t)rows.extent; row++) {
    for (ptrdiff_t col = 0; col < (ptrdiff_t)cols.extent; col++) {
      const char *source = from + row * rows.from + col * cols.from;
      char *target = to + row * rows.to + col * cols.to;
      memcpy(target, source, piece);
      if (element != piece) memcpy(target + element - piece, source + element - piece, piece);
    }
  }
}

static void copy_elements(size_t element, rq_copy_axis rows, rq_copy_axis cols, const char *from, char *to) {
  if (element == 1)
    copy_pieces(1, 1, rows, cols, from, to);
  else if (element == 2)
    copy_pieces(2, 2, rows, cols, from, to);
  else if (element == 3)
    copy_pieces(2, 3, rows, cols, from, to);
  else if (element == 4)
    copy_pieces(4, 4, rows, cols, from, to);
  else if (element <= 8)
    copy_pieces(4, element, rows, cols, from, to);
  else if (element <= 16)
    copy_pieces(8, element, rows, cols, from, to);
  else if (element <= 32)
    copy_pieces(16, element, rows, cols, from, to);
  else if (element <= 64)
    copy_pieces(32, element, rows, cols, from, to);
  else if (element <= 128)
    copy_pieces(64, element, rows, cols, from, to);
  else
    copy_pieces(element, element, rows, cols, from, to);
}

typedef uint8_t u8x16 __attribute__((vector_size(TILE_BYTES)));
typedef uint16_t u16x8 __attribute__((vector_size(TILE_BYTES)));
typedef uint32_t u32x4 __attribute__((vector_size(TILE_BYTES)));

#ifdef __clang__
#define SHUFFLE(type, a, b, ...) (u8x16) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) (u8x16) __builtin_shuffle((type)(a), (type)(b), (type){__VA_ARGS__})
#endif

/* The elements of one half of `a` and of `b` in turn: a single instruction on every processor. */
RQ_INLINE u8x16 interleave(size_t element, bool upper, u8x16 a, u8x16 b) {
  if (element == 4) return upper ? SHUFFLE(u32x4, a, b, 2, 6, 3, 7) : SHUFFLE(u32x4, a, b, 0, 4, 1, 5);
  if (element == 2)
    return upper ? SHUFFLE(u16x8, a, b, 4, 12, 5, 13, 6, 14, 7, 15)
                 : SHUFFLE(u16x8, a, b, 0, 8, 1, 9, 2, 10, 3, 11);
  return upper ? SHUFFLE(u8x16, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
               : SHUFFLE(u8x16, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

/* Interleaving the halves of an n by n tile log2(n) times transposes it. */
RQ_INLINE void transpose_tile(size_t element, const char *from, ptrdiff_t from_stride, char *to,
                              ptrdiff_t to_stride) {
  const int n = TILE_BYTES / (int)element;
  u8x16 rows[2][TILE_BYTES];
  int now = 0;
  RQ_UNROLLED
  for (int i = 0; i < n; i++) memcpy(&rows[now][i], from + i * from_stride, TILE_BYTES);
  RQ_UNROLLED
  for (int width = 1; width < n; width *= 2) {
    RQ_UNROLLED
    for (int i = 0; i < n; i++)
      rows[!now][i] = interleave(element, i % 2, rows[now][i / 2], rows[now][(n + i) / 2]);
    now = !now;
  }
  RQ_UNROLLED
  for (int i = 0; i < n; i++) memcpy(to + i * to_stride, &rows[now][i], TILE_BYTES);
}

/* How many places `stride` bytes apart stay in the first-level cache together. A stride that is a multiple of
 * a large power of two reaches few of its sets. */
static size_t count_cached(ptrdiff_t stride) {
  return (size_t)CACHE_WAYS * CACHE_WAY_BYTES >> __builtin_ctzll((uint64_t)stride | CACHE_WAY_BYTES);
}

/* Goes down a band of columns at a time, whose cache lines stay until they are used up. The last tile of each
 * axis overlaps the one before it. */
RQ_INLINE void transpose(size_t element, rq_copy_axis planes, rq_copy_axis rows, rq_copy_axis cols,
                         const char *from, char *to) {
  const size_t n = TILE_BYTES / element,
               width = rq_max_size(rq_min_size(count_cached(cols.from), BAND_COLS), n);
  for (size_t plane = 0; plane < planes.extent; plane++) {
    const char *source = from + (ptrdiff_t)plane * planes.from;
    char *target = to + (ptrdiff_t)plane * planes.to;
    for (size_t band = 0; band < cols.extent; band += width) {
      for (size_t i = 0; i < rows.extent; i += n) {
        const size_t row = rq_min_size(i, rows.extent - n);
        for (size_t j = band; j < rq_min_size(band + width, cols.extent); j += n) {
          const size_t col = rq_min_size(j, cols.extent - n);
          transpose_tile(element, source + row * element + (ptrdiff_t)col * cols.from, cols.from,
                         target + (ptrdiff_t)row * rows.to + col * element, rows.to);
        }
      }
    }
  }
}

static bool is_transposition(const rq_copy *copy) {
  return is_dense(copy->axes[copy->rank - 2].from, copy) && is_dense(copy->axes[copy->rank - 1].to, copy);
}

/* Whether the loops of kernels/loops.h take `count` steps of `stride` bytes. */
static bool has_short_steps(const rq_copy *copy, size_t count, ptrdiff_t stride) {
  const ptrdiff_t element = (ptrdiff_t)copy->element;
  return copy->cpu && count >= STEPS_WORTH_VECTORS && (element <= 2 || element == 4) &&
         (stride == 2 * element || stride == 3 * element || stride == 4 * element);
}

static void copy_plane(const rq_copy *copy, rq_copy_axis rows, rq_copy_axis cols, const char *from,
                       char *to) {
  const size_t element = copy->element;
  if (is_transposition(copy) && rows.to == (ptrdiff_t)(cols.extent * element) &&
      has_short_steps(copy, rows.extent, rows.to))
    rq_choose_loops(copy->cpu)->interleave_rows(element, cols.extent, rows.extent, from, cols.from, to);
  else if (is_dense(cols.to, copy) && has_short_steps(copy, cols.extent, cols.from))
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows.extent; row++)
      rq_choose_loops(copy->cpu)->take_every(element, (size_t)cols.from / element, cols.extent,
                                             from + row * rows.from, to + row * rows.to);
  else if (cols.extent < 8 && rows.extent > cols.extent) /* keep the inner loop long */
    copy_elements(element, cols, rows, from, to);
  else
    copy_elements(element, rows, cols, from, to);
}

static void copy_planes(const rq_copy *copy, rq_copy_axis planes, rq_copy_axis rows, rq_copy_axis cols,
                        const char *from, char *to) {
  const bool tiles =
      is_transposition(copy) && rq_min_size(rows.extent, cols.extent) * copy->element >= TILE_BYTES;
  if (tiles && copy->element == 1)
    transpose(1, planes, rows, cols, from, to);
  else if (tiles && copy->element == 2)
    transpose(2, planes, rows, cols, from, to);
  else if (tiles && copy->element == 4)
    transpose(4, planes, rows, cols, from, to);
  else
    for (ptrdiff_t plane = 0; plane < (ptrdiff_t)planes.extent; plane++)
      copy_plane(copy, rows, cols, from + plane * planes.from, to + plane * planes.to);
}

/* The offsets of the `index`th position within the outer `rank` axes. */
static rq_copy_axis locate(const rq_copy *copy, int rank, size_t index) {
  rq_copy_axis at = {.from = copy->from, .to = copy->to};
  for (int i = rank - 1; i >= 0; i--) {
    const ptrdiff_t position = (ptrdiff_t)(index % copy->axes[i].extent);
    index /= copy->axes[i].extent;
    at.from += position * copy->axes[i].from;
    at.to += position * copy->axes[i].to;
  }
  return at;
}

static size_t count_rows(const rq_copy *copy) {
  size_t rows = !copy->empty;
  for (int i = 0; i < copy->rank - 1; i++) rows *= copy->axes[i].extent;
  return rows;
}

typedef struct {
  const rq_copy *copy;
  const char *from;
  char *to;
} job;

static void copy_rows(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const job *work = context;
  const rq_copy *copy = work->copy;
  while (begin < end) {
    rq_copy_axis rows = copy->axes[copy->rank - 2], planes = {1};
    /* Locating a small plane takes longer than copying it, so whole ones go together along the next axis. */
    if (copy->rank > 2 && begin % rows.extent == 0 && end - begin >= rows.extent) {
      planes = copy->axes[copy->rank - 3];
      planes.extent =
          rq_min_size(planes.extent - begin / rows.extent % planes.extent, (end - begin) / rows.extent);
    }
    rows.extent = rq_min_size(rows.extent - begin % rows.extent, end - begin);
    const rq_copy_axis at = locate(copy, copy->rank - 1, begin);
    copy_planes(copy, planes, rows, copy->axes[copy->rank - 1], work->from + at.from, work->to + at.to);
    begin += planes.extent * rows.extent;
  }
}

static bool is_one_piece(const rq_copy *copy) {
  return copy->axes[copy->rank - 1].extent == 1 && count_rows(copy) == 1;
}

void rq_copy_strided(const rq_copy *copy, const void *from, void *to, rq_pool *pool) {
  assert(copy->rank >= 2);  /* it has been finished */
  if (is_one_piece(copy)) { /* as when a streaming model shifts its history, in less time than a walk takes */
    memcpy((char *)to + copy->to, (const char *)from + copy->from, copy->element);
    return;
  }
  const size_t row_bytes = copy->axes[copy->rank - 1].extent * copy->element;
  rq_parallel_for(pool, count_rows(copy),
                  rq_round_up(BYTES_WORTH_A_THREAD / row_bytes + 1, is_transposition(copy) ? TILE_BYTES : 1),
                  copy_rows, &(job){copy, from, to});
}

RQ_INLINE void pick_sized(size_t piece, size_t element, size_t count, const int32_t *picks, const char *from,
                          char *to) {
  const rq_copy_axis one = {1};
  for (size_t i = 0; i < count; i++)
    copy_pieces(piece, element, one, one, from + (size_t)picks[i] * element, to + i * element);
}

void rq_copy_picks(size_t element, size_t count, const int32_t *picks, const void *from, void *to) {
  if (element == 1)
    pick_sized(1, 1, count, picks, from, to);
  else if (element >= 2 && element < 4)
    pick_sized(2, element, count, picks, from, to);
  else if (element >= 4 && element <= 8)
    pick_sized(4, element, count, picks, from, to);
  else if (element > 8 && element <= 16)
    pick_sized(8, element, count, picks, from, to);
  else
    pick_sized(element, element, count, picks, from, to);
}

void rq_fill(void *to, size_t bytes, const void *value, size_t size) {
  const char *pattern = value;
  size_t alike = 1;
  while (alike < size && pattern[alike] == pattern[0]) alike++;
  if (alike == size || !bytes) {
    memset(to, pattern[0], bytes);
    return;
  }
  memcpy(to, value, size);
  for (size_t done = size; done < bytes; done *= 2)
    memcpy((char *)to + done, to, rq_min_size(done, bytes - done));
}

void rq_fill_around(const rq_copy *copy, void *to, size_t bytes, const void *value, size_t size) {
  assert(copy->rank >= 2); /* it has been finished */
  const rq_copy_axis cols = copy->axes[copy->rank - 1];
  const size_t rows = count_rows(copy);
  /* The gaps within a row are alike. Short ones, as between padded pixels, are copied from one pattern. */
  char pattern[SHORT_GAP_BYTES];
  const size_t gap = cols.extent > 1 ? (size_t)cols.to - copy->element : 0;
  const bool has_short_gaps = gap && gap <= sizeof pattern;
  if (has_short_gaps) rq_fill(pattern, gap, value, size);
  size_t done = 0;
  for (size_t row = 0; row < rows; row++) {
    size_t next = (size_t)locate(copy, copy->rank - 1, row).to;
    if (has_short_gaps) {
      rq_fill((char *)to + done, next - done, value, size);
      copy_elements(gap, (rq_copy_axis){1}, (rq_copy_axis){cols.extent - 1, 0, cols.to}, pattern,
                    (char *)to + next + copy->element);
      done = next + (cols.extent - 1) * (size_t)cols.to + copy->element;
      continue;
    }
    for (size_t col = 0; col < cols.extent; col++, next += (size_t)cols.to) {
      rq_fill((char *)to + done, next - done, value, size);
      done = next + copy->element;
    }
  }
  rq_fill((char *)to + done, bytes - done, value, size);
}
