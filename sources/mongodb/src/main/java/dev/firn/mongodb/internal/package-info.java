/** Copies MongoDB collections, and follows them through a change stream. */
@NullMarked
package dev.firn.mongodb.internal;

import org.jspecify.annotations.NullMarked;
