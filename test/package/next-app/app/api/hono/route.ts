import { Hono } from 'hono';
import { protection } from '../../../lib/shop';

const app = new Hono().post('*', protection(), (c) => c.text(crypto.randomUUID(), 201));

export const POST = (request: Request) => app.fetch(request);
