/** The HTTP side of a running pipeline: health, status, metrics, settings and a catalog. */
@NullMarked
package dev.firn.cli.service;

import org.jspecify.annotations.NullMarked;
