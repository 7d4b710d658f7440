/** Creates, copies and spills the Arrow vectors that hold rows. */
@NullMarked
package dev.firn.columnar.arrow;

import org.jspecify.annotations.NullMarked;
