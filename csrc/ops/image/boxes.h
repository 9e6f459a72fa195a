/* What the operators that suppress overlapping boxes have in common. */
#ifndef RQ_OPS_IMAGE_BOXES_H
#define RQ_OPS_IMAGE_BOXES_H

/* Two opposite corners, in either order. */
typedef struct {
  float y1, x1, y2, x2;
} rq_box;

/* The area of the intersection over that of the union; 0 if either box is empty. */
float rq_box_overlap(const rq_box *a, const rq_box *b);

#endif
