import { withIdempotency } from 'idempotency-layer/fetch';
import { cookies } from 'next/headers';
import { type NextRequest, NextResponse } from 'next/server';

export const POST = withIdempotency(
  async (request: NextRequest, { step }, { params }: RouteContext<'/api/sales/[shop]'>) => {
    const charge = await step('charge', async () => ({
      id: crypto.randomUUID(),
      user: (await cookies()).get('user')?.value,
    }));
    if (request.headers.has('x-test-request-id')) throw new Error(`Crashed after ${charge.id}`);
    const sale = { ...charge, ...(await params), ...(await request.json()) };
    const response = NextResponse.json(sale, { status: 201 });
    response.cookies.set('receipt', charge.id);
    return response;
  },
  { scope: (request) => request.cookies.get('user')?.value },
);
