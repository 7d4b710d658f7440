/** Brings the rows of a partitioned load together by partition, through local disk. */
@NullMarked
package dev.firn.writer.internal.load;

import org.jspecify.annotations.NullMarked;
