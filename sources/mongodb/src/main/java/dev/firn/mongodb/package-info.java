/** The source type {@code mongodb}. */
@NullMarked
package dev.firn.mongodb;

import org.jspecify.annotations.NullMarked;
