/** Byte-level building blocks shared by Firn's modules. Not an API. */
@NullMarked
package dev.firn.writer.internal;

import org.jspecify.annotations.NullMarked;
