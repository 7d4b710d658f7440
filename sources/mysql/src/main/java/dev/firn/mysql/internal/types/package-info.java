/** MySQL's column types and character sets, and how their values become text and then columns. */
@NullMarked
package dev.firn.mysql.internal.types;

import org.jspecify.annotations.NullMarked;
